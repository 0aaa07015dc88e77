"""The order of the calls that move the floating address off a host in maintenance, and what a failure does."""

import pytest
from ansible_collections.npufleet.ascend.plugins.plugin_utils._jobs import access
from ansible_collections.npufleet.ascend.plugins.plugin_utils._jobs.stage import End

from ..planning import vllm
from .hosts_in_memory import Hosts
from .stages import context_of, run_stages

ADDRESS = "192.0.2.100"
FORWARD, STOP = ("npu-2", "forward"), ("npu-2", "stop_forwarding")
HAND_OVER, GIVE_UP = ("npu-1", "hand_over"), ("npu-1", "floating")


def orders_and_errors(failing=(), holder="npu-1", **settings):
    hosts, orders = Hosts(2), []
    hosts.variables["npu-1"]["ascend_maintenance"] = True
    for number, host in enumerate(("npu-1", "npu-2"), 1):
        hosts.variables[host]["ansible_host"] = f"192.0.2.{number}"
        report = {"exists": True, "is_current": host == "npu-2", "holds": False, "problem": ""}
        hosts.gateways[host] = {"floating": report, "addresses": [ADDRESS] if host == holder else []}

    def answer(call):
        order = call.request["access"]
        (kind,) = order.keys() - {"owner"}
        assert order[kind] in (None, {"address": ADDRESS, "holder": "192.0.2.1", "drain_seconds": 77})
        orders.append((call.host, kind))
        return {"access": {"problem": "nft is not installed" if orders[-1] in failing else "", "unreached": []}}

    services, groups = {"s": vllm(gateway={}, rollout={"drain_timeout": 77})}, {"ascend_gateway": ["npu-1", "npu-2"]}
    decision = hosts.run("deploy", services, groups=groups, ascend_gateway_address=ADDRESS, **settings).decision
    context = context_of(lambda: decision.plan.inventory, [])
    end = run_stages(access.around(decision.situation, End("")), context, answer)
    return orders, [error.code for error in end.errors]


def test_the_other_host_forwards_for_as_long_as_the_holder_drains():
    assert orders_and_errors() == ([FORWARD, HAND_OVER, STOP], [])


def test_a_host_without_the_address_just_leaves():
    assert orders_and_errors(holder="npu-2") == ([GIVE_UP], [])


@pytest.mark.parametrize(("failing", "orders"), [(FORWARD, [FORWARD, STOP]), (HAND_OVER, [FORWARD, HAND_OVER, STOP])])
def test_the_address_stays_if_open_requests_would_break(failing, orders):
    assert orders_and_errors([failing]) == (orders, ["gateway.address"])


def test_the_operator_may_accept_that_they_break():
    outcome = orders_and_errors([FORWARD, HAND_OVER], ascend_allow_downtime=True)
    assert outcome == ([FORWARD, HAND_OVER, GIVE_UP, STOP], [])
