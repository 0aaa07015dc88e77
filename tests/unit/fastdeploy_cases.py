"""For each finding of FastDeploy's own: an inventory that raises it, and one like it that does not."""

from ..planning import plan_one, vllm
from .inventory_cases import MOE, SMALL

REDIS = {"scheduler-host": "192.0.2.100"}


def fastdeploy(**keys):
    return {"engine": "fastdeploy", "image": "example.com/fastdeploy-npu:mine", "model": "/data/m", **keys}


def splitwise(prefill=None, decode=None, **keys):
    sides = {"prefill": {"hosts": "npu-1", **(prefill or {})}, "decode": {"hosts": "npu-2", **(decode or {})}}
    return fastdeploy(**{"args": REDIS, **sides, **keys})


def case(bad, good=None, build=fastdeploy, **common):
    return tuple(lambda keys=keys: plan_one(build(**{**common, **keys}), 2) for keys in (bad, good or {}))


CASES = {
    "fastdeploy.image": (lambda: plan_one(fastdeploy()), lambda: plan_one(vllm())),
    "fastdeploy.devices": case({"devices": "0-3"}, nodes=2),
    "fastdeploy.batch": case({"args": "--max-num-batched-tokens 1024"}, {"args": "--max-num-batched-tokens 2048"}),
    "fastdeploy.feature": case({"parallel": {"tp": 1}}, args="--enable-custom-all-reduce"),
    "fastdeploy.cuda": case({"args": {"use-cudagraph": True}}, {"args": {"use-cudagraph": False}}),
    "fastdeploy.context": case({"args": "--max-model-len 40961"}, args="--max-model-len 40960", model_config=SMALL),
    "fastdeploy.data_parallel": case(
        {"args": {}}, args={"scheduler-name": "splitwise"}, parallel={"dp": 8, "ep": True}, model_config=MOE
    ),
    "fastdeploy.ports": case({"args": "--metrics-port 9100,9101"}, {"args": "--metrics-port 9100"}),
    "fastdeploy.redis": case({"args": {}}, build=splitwise),
    "fastdeploy.splitwise": case({"decode": {"args": "--scheduler-topic other"}}, build=splitwise),
    "fastdeploy.transfer": case({"connector": "ipc"}, {"connector": "rdma,ipc"}, build=splitwise),
}
