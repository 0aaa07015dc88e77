"""For each finding of the monitoring job: a run that raises it, and one like it that does not."""

from types import SimpleNamespace

from ansible_collections.npufleet.ascend.plugins.plugin_utils._reports.monitoring import why_not_written
from ansible_collections.npufleet.ascend.plugins.plugin_utils._state.calls import NoAnswer

from ..planning import vllm
from .hosts_in_memory import Hosts


def deployed(services, count=2, metrics=True):
    hosts = Hosts(count).deployed(services)
    for seen in hosts.seen.values():
        for container in seen["members"] if metrics else ():
            container["launcher"]["metrics"] = True
    return hosts


def not_written(reason):
    return SimpleNamespace(
        findings=[finding.as_data() for finding in why_not_written("prometheus-1", NoAnswer(reason))]
    )


ONE = {"s": vllm()}

CASES = {
    "monitoring.failed": (lambda: not_written("No space left on device"), lambda: deployed(ONE).run("monitoring", ONE)),
    "monitoring.earlier_launcher": (
        lambda: deployed(ONE, metrics=False).run("monitoring", ONE),
        lambda: deployed(ONE).run("monitoring", ONE),
    ),
    "monitoring.assumed": (
        lambda: Hosts(2).run("monitoring", ONE, limit=["npu-1"]),
        lambda: Hosts(2).run("monitoring", ONE),
    ),
    "monitoring.incomplete": (
        lambda: Hosts(2).run("monitoring", {**ONE, "t": vllm(nodes="x")}, ascend_only="s"),
        lambda: Hosts(2).run("monitoring", ONE, ascend_only="s"),
    ),
}
