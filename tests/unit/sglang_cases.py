"""For each finding of SGLang: an inventory that raises it, and one like it that does not."""

from ..planning import QWEN3_30B_MOE, QWEN3_32B, fleet, plan_one


def sglang(version="1.0.1", **keys):
    image = f"example.com/sglang:v{version}-cann8.5.0"
    return {"engine": "sglang", "image": image, "model": "/data/m", "container": {"privileged": True}, **keys}


def split(prefill=(), decode=(), **keys):
    return sglang(prefill={"hosts": "npu-1", **dict(prefill)}, decode={"hosts": "npu-2", **dict(decode)}, **keys)


def case(bad, good, hosts=1):
    return lambda: plan_one(bad, hosts), lambda: plan_one(good, hosts)


def two_prefills(**first_host):
    hosts = fleet(3)
    hosts["npu-1"].update(first_host)
    return plan_one(split({"hosts": "npu-1,npu-3"}, router={"hosts": "npu-2"}), hosts)


CASES = {
    "sglang.hardware": (lambda: plan_one(sglang(), fleet(1, ascend_hardware="310p")), lambda: plan_one(sglang())),
    "sglang.dp": case(
        sglang(args="--tp 8 --dp 2", model_config=QWEN3_30B_MOE),
        sglang(args="--tp 4 --dp 2", model_config=QWEN3_32B),
        hosts=2,
    ),
    "sglang.option": case(sglang(args="--chunked-prefill-size 1000"), sglang(args="--chunked-prefill-size 1024")),
    "sglang.sides": case(split(decode={"args": "--page-size 64"}), split(args="--page-size 64"), hosts=2),
    "sglang.store": (lambda: two_prefills(ascend_maintenance=True), two_prefills),
}
