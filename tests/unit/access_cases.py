"""For each finding about who can reach the fleet: a run that raises it, and one like it that does not."""

from types import SimpleNamespace

from ansible_collections.npufleet.ascend.plugins.plugin_utils._jobs import access, usage
from ansible_collections.npufleet.ascend.plugins.plugin_utils._jobs.stage import End

from ..planning import inventory_of, plan, vllm
from .hosts_in_memory import Hosts
from .stages import context_of, run_stages

GATEWAY = {"groups": {"ascend_gateway": ["gw"]}}
KEYED = {"s": vllm(gateway={"api_keys": "k"})}


def closing(hosts, services, job="deploy", problem="", is_reached=True, **settings):
    """Runs the stages around a rollout. The result has each host's orders, in their order."""
    orders = {}

    def answer(call):
        order = call.request["access"]
        orders.setdefault(call.host, []).append({key: own for key, own in order.items() if key != "owner"})
        return {"access": {"problem": problem, "unreached": [] if is_reached else order.get("reach", [])}}

    situation = hosts.run(job, services, **{**GATEWAY, **settings}).decision.situation
    end = run_stages(access.around(situation, End("")), context_of(None, []), answer)
    return SimpleNamespace(orders=orders, findings=[error.as_data() for error in end.errors])


def status(services, **report):
    hosts = Hosts(1).deployed(services, **GATEWAY)
    hosts.gateways["gw"]["s"].update(report)
    return hosts.run("status", services, **GATEWAY)


def floating(address):
    hosts = {"npu-1": {"ansible_host": "192.0.2.1", "ascend_hardware": "a2"}}
    return plan(KEYED, hosts, {"ascend_gateway": ["npu-1"]}, ascend_gateway_address=address)


def usage_with(*known_hosts):
    def read():
        return inventory_of(KEYED, 1, GATEWAY["groups"])

    context = context_of(read, [])
    run_stages(usage.first_stage(read()), context, lambda _: {"usage": [], "gateway_hosts": known_hosts})
    return SimpleNamespace(findings=context.results["findings"])


OPEN = {"s": vllm(gateway={})}
CASES = {
    "usage.former_host": (lambda: usage_with("gw", "192.0.2.9"), lambda: usage_with("gw")),
    "replica.open": (lambda: status(KEYED), lambda: status(OPEN)),
    "replica.not_closed": (lambda: closing(Hosts(1), KEYED, problem="no nft"), lambda: closing(Hosts(1), KEYED)),
    "gateway.differs": (lambda: status(OPEN, differences=["keys"]), lambda: status(OPEN)),
    "gateway.address": (lambda: floating("192.0.2.1"), lambda: floating("192.0.2.100")),
}
