"""For each finding of a rollout or a gateway: a run that raises it, and one like it that does not."""

from types import SimpleNamespace

from ..planning import vllm
from .hosts_in_memory import UNREACHABLE, Hosts
from .simulated_fleet import SimulatedFleet

ROUTED = vllm(gateway={}, rollout={"drain_timeout": 10})
GATEWAYS = {"ascend_gateway": ["gw"]}


def update(trouble):
    def run(change):
        fleet = SimulatedFleet(2, gateways=1)
        fleet.play("deploy", {"s": ROUTED})
        run = fleet.start_run("deploy", {"s": {**ROUTED, "revision": "2"}})
        change(fleet)
        return SimpleNamespace(findings=run.finish().findings)

    return lambda: run(trouble), lambda: run(lambda fleet: None)


def later(job, service, verdict="serving"):
    hosts = Hosts(1).deployed({"s": ROUTED}, groups=GATEWAYS)
    hosts.gateways["gw"]["s"]["verdict"]["state"] = verdict
    return hosts.run(job, {"s": service}, groups=GATEWAYS)


def status_after(defaults, **keys):
    services = {"s": vllm(**keys)}
    return lambda: Hosts(2).deployed(services, defaults=defaults).run("status", services)


KEYED_SIDES = {"prefill": {"hosts": "npu-1"}, "decode": {"hosts": "npu-2"}, "secret_env": {"VLLM_API_KEY": "key"}}
CASES = {
    "replica.old_defaults": (status_after(1), status_after(None)),
    "split.open_router": (status_after(2, **KEYED_SIDES), status_after(None, **KEYED_SIDES)),
    "replica.failed": update(lambda fleet: setattr(fleet, "crashes", lambda spec: spec["revision"] == "2")),
    "gateway.failed": update(lambda fleet: fleet.silent.update({"gw-1": UNREACHABLE})),
    "rollout.drain_timeout": update(lambda fleet: setattr(fleet, "request_seconds", 60)),
    "gateway.not_serving": (lambda: later("status", ROUTED, "not ready"), lambda: later("status", ROUTED)),
    "gateway.undescribed": (lambda: later("deploy", vllm()), lambda: later("deploy", ROUTED)),
}
