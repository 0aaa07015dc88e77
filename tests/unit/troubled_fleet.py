"""A fleet in memory that has one of everything that the report can show."""

from ansible_collections.npufleet.ascend.plugins.plugin_utils._reports.page import page

from ..planning import vllm
from .hosts_in_memory import UNREACHABLE, Hosts

MARKUP = "<img src=x onerror=alert(1)>\"'&amp;</style><script>document.title='ran'</script>"


def page_of(job, run):
    return page.page_of(job, run.decision.situation, run.work.remarks)


def troubled_status(count=8, stranger="notebook"):
    """npu-1 to npu-8 each have something of their own. Any further hosts serve `chat`."""
    small = {"hosts": "npu-4", "devices": [0], "share_devices": True, "container": {"privileged": True}}
    small["args"] = "--gpu-memory-utilization 0.4 --max-model-len 8192"
    sides = {"prefill": {"hosts": "npu-1"}, "decode": {"hosts": "npu-2,npu-3", "parallel": {"dp": 2, "tp": 8}}}
    services = {
        "split": vllm(**sides, port=8200, engine_version="0.13.0"),
        "left": vllm(**small, port=8100),
        "right": vllm(**small, port=8101),
        "chat": vllm(hosts=[f"npu-{n}" for n in range(5, count + 1)], parallel={"tp": 4}, gateway={"port": 9000}),
    }
    hosts, settings = Hosts(count), {"groups": {"ascend_gateway": ["npu-1"]}}
    hosts.deployed(services, **settings).stop("npu-5", 1)
    hosts.seen["npu-4"]["others"].append({"name": stranger, "identity": None, "active": True, "devices": [2, 3]})
    hosts.device("npu-4", 4)["pids"] = [4242]
    hosts.device("npu-4", 7)["health"] = "Alarm"
    hosts.variables["npu-4"]["ascend_devices_disabled"] = [7]
    hosts.silent["npu-6"] = UNREACHABLE
    hosts.variables["npu-7"]["ascend_maintenance"] = True
    hosts.stop("npu-7", 0).stop("npu-7", 1)
    hosts.container("npu-8")["launcher"].update(state="starting", starts=2)
    return hosts.run("status", services, **settings)
