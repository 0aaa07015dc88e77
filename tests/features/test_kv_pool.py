import time

from ..driving import vllm
from ..traffic import seconds_until

LONG = "A long prefix that fills more than one block of the cache. " * 20
MASTER = "ascend-s-npu-01-pool"


def test_a_prefix_is_shared_and_a_lost_master_restarts_no_engine(lab):
    services = {"s": vllm(hosts="npu-01,npu-02", kv_pool={"memory_gib": 1}, verify={"hung_after": 8})}
    lab.deploy(services)
    assert "came from" not in lab.chat("npu-01", "s", question=LONG)
    assert "came from npu-01" in lab.chat("npu-02", "s", question=LONG)

    before, signal = lab.containers(), f"docker exec {MASTER} sh -c 'kill -%s $(pgrep -f mooncake_[m]aster)'"
    lab.shell("npu-01", f"docker pause {MASTER}")
    time.sleep(30)
    lab.shell("npu-01", f"docker unpause {MASTER}")
    for name in ("KILL", "STOP"):
        running = lab.containers()
        lab.shell("npu-01", signal % name)
        seconds_until(
            lambda running=running: lab.containers().get(("npu-01", MASTER)) not in (None, running["npu-01", MASTER]),
            90,
        )
        seconds_until(lambda: "came from" in lab.chat("npu-02", "s", question=LONG), 30)
    lab.shell("npu-01", f"docker stop {MASTER}")
    lab.play("status", services).failed_with("kv_pool.master")
    updated = {"s": {**services["s"], "revision": "2"}}
    lab.play("deploy", updated, "--limit", "npu-02").failed_with("kv_pool.master", "Nothing was changed")
    lab.deploy(services)
    assert lab.restarted_since(before) == {MASTER}

    healed = lab.containers()
    lab.deploy(updated, "--limit", "npu-02")
    lab.deploy(updated)
    assert lab.restarted_since(healed) == {"ascend-s-npu-01-0", "ascend-s-npu-02-0"}


def test_beside_prefill_and_decode(lab):
    lab.deploy({"s": vllm(prefill={"hosts": "npu-01"}, decode={"hosts": "npu-02"}, kv_pool={"host": "npu-03"})})
    assert "stand-in" in lab.chat("npu-01", "s", question=LONG)
    assert "came from npu-01" in lab.chat("npu-01", "s", port=8100, question=LONG)
