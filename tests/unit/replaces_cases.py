"""For each finding about `replaces`: a deploy that raises it, and one like it that does not."""

from ..planning import vllm
from .hosts_in_memory import Hosts

OLD = {
    "runtime": "docker",
    "id": "1f",
    "name": "old",
    "active": True,
    "was_active": True,
    "devices": [0, 1],
    "ports": [8000],
    "given_devices": list(range(8)),
    "restart_policy": "no",
    "no_way_back": None,
    "is_deleted_on_stop": False,
    "unit": None,
}


def deploy(service=None, job="deploy", settings=None, **differences):
    old, hosts = {**OLD, **differences}, Hosts(1)
    others = [{**old, "identity": None, "devices": old["given_devices"]}]
    hosts.seen["npu-1"].update(replaced=[old], others=others, listening_ports=old["ports"])
    for device in old["devices"]:
        hosts.device("npu-1", device).update(pids=[7], memory_used_mb=60000)
    return hosts.run(job, {"s": vllm(**{"devices": "0-1", "replaces": ["old"], **(service or {})})}, **settings or {})


CASES = {
    "container.no_way_back": (lambda: deploy(no_way_back="it was run with --rm", is_deleted_on_stop=True), deploy),
    "container.has_unit": (lambda: deploy(unit="container-old.service"), deploy),
    "container.not_replaced": (lambda: deploy(devices=[4, 5], ports=[9000]), deploy),
}
