import pytest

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


@pytest.mark.parametrize(
    ("engine", "side", "args", "flaw", "why"),
    [
        ("sglang", "decode", {}, {"STANDIN_BAD_ANSWER": "!" * 40}, "when first asked"),
        (
            "vllm",
            "prefill",
            {"additional-config": {"layer_sharding": ["o_proj"]}},
            {"STANDIN_TOKEN_SECONDS": 3},
            "slower",
        ),
    ],
    ids=["sglang", "vllm"],
)
def test_no_client_meets_a_bad_side_that_answers_only_through_a_router(lab, engine, side, args, flaw, why):
    def service(env):
        sides = {"prefill": {"hosts": "npu-01"}, "decode": {"hosts": "npu-01"}}
        sides[side] = {"hosts": "npu-02,npu-03", "args": args, "env": env}
        return {"s": vllm(engine=engine, image=f"{{{{ lab_images.{engine} }}}}", gateway={}, **sides)}

    runtime, second = {"ascend_container_runtime": "podman"}, ("npu-03", "ascend-s-npu-03-0")
    lab.deploy(service({}), **runtime)
    assert status_of(lab, f"{GATEWAY}/health") == "200"
    before = lab.containers("podman")
    with streaming(lab) as traffic:
        lab.play("deploy", service(flaw), **runtime).failed_with("the gate stops s-npu-02-0", why)
        assert lab.containers("podman")[second] == before[second]
        good = lab.deploy(service({"RELEASE": "2"}), **runtime)
    assert "ms a token, against" in good.text and traffic.problems == []
    assert not [outcome for outcome in traffic.outcomes if "!!!" in outcome["text"]]
    assert ":30000 " not in lab.shell("npu-02", "ss -ltn")
