"""For each finding about how an engine is run and asked: a run that raises it, and one like it that does not."""

from ..planning import vllm
from .hosts_in_memory import Hosts
from .inventory_cases import v

ROUTED = {"s": vllm(gateway={})}
GATEWAYS = {"ascend_gateway": ["gw"]}
BINDS = {"additional-config": {"enable_cpu_binding": True}}
WHISPER = {"architectures": ["WhisperForConditionalGeneration"], "model_type": "whisper"}


def asleep(*names, told_by="launcher"):
    """Two replicas behind a gateway. With `hung_after: 0` the launcher does not look, and our own question tells."""
    hosts = Hosts(2).deployed(ROUTED, groups=GATEWAYS)
    for member in map(hosts.container, names):
        member[told_by]["state"] = "asleep"
        if told_by == "launcher":
            member["verdict"] = None
    return hosts


def queued(waiting, running=8, verdict="serving"):
    """Two replicas behind a gateway, of which the first has this queue."""
    hosts = Hosts(2).deployed(ROUTED, groups=GATEWAYS)
    hosts.container("npu-1")["queue"] = {"waiting": waiting, "running": running}
    hosts.container("npu-1")["verdict"]["state"] = verdict
    return hosts


CASES = {
    "replica.overloaded": (
        lambda: queued(4).run("status", ROUTED, groups=GATEWAYS),
        lambda: queued(3).run("status", ROUTED, groups=GATEWAYS),
    ),
    "value.slow_pattern": v({"verify": {"expect": "^(.*.*)*X$"}}, {"verify": {"expect": r"(?is)^(\w+ )*.*paris"}}),
    "vllm.cpu_binding": v({"args": BINDS}, {"args": BINDS, "parallel": {"tp": 8}}, parallel={"tp": 4}),
    "task.model": v({}, {"task": "transcription"}, model_config=WHISPER, devices=[0]),
    "replica.asleep": (
        lambda: asleep("npu-1").run("status", ROUTED, groups=GATEWAYS),
        lambda: asleep().run("status", ROUTED, groups=GATEWAYS),
    ),
}
