from ..driving import vllm
from ..traffic import GATEWAY, SLOW, seconds_until, status_of, streaming


def test_the_sides_roll_without_losing_a_request_and_heal(lab):
    sides = {"prefill": {"hosts": "npu-01,npu-02"}, "decode": {"hosts": "npu-03,npu-04"}}
    service = vllm(**sides, router={"hosts": "npu-01,npu-03"}, env=SLOW, gateway={})
    lab.deploy({"s": service})
    before = lab.containers()
    with streaming(lab) as traffic:
        lab.deploy({"s": {**service, "revision": "2"}})
    assert traffic.problems == []
    updated = lab.containers()
    assert len(updated) == 6 and all(updated[key] != before[key] for key in before)

    lab.shell("npu-04", "kill -9 $(pgrep -f 'bin/vll[m] serve' | head -n 1)")
    seconds_until(lambda: lab.containers().get(("npu-04", "ascend-s-npu-04-0"), "") not in ("", *updated.values()), 60)
    seconds_until(
        lambda: lab.shell("npu-01", "docker logs ascend-s-npu-01-router 2>&1").count("npu-04-0 is in rot") > 1, 60
    )
    assert status_of(lab, f"{GATEWAY}/health") == "200"
    assert lab.deploy({"s": {**service, "revision": "2"}}).changed == 0
