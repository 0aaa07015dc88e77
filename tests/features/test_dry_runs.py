"""Each engine's image judges its command before anything is drained."""

import json

import pytest

from ..driving import mindie, vllm
from ..planning import fleet, plan_one

KEY = "key-0123456789"
ONE = {"hosts": "npu-01", "devices": "0-1"}


def image_named(lab, name):
    return json.loads(lab.call("run", "ansible-inventory", "--host", "npu-01").text)["lab_images"][name]


def overruled(lab, service):
    """What the planner itself would refuse, so that only the image is left to judge."""
    image = image_named(lab, service["image"].strip("{ }").partition(".")[2])
    planned = plan_one({**service, "image": image, "model": "/m", "hosts": None}, fleet(1))
    return {"ascend_ignore_findings": planned.errors}


def containers_made(lab, since):
    events = f"docker events --since {since} --until $(date +%s.%N) --filter event=create"
    listings = lab.on_every_node(f"{events} --format '{{{{.Actor.Attributes.name}}}}'")
    return [name for listing in listings.values() for name in listing.split() if "dry-run" in name]


def test_a_refused_update_drains_nothing_and_an_unchanged_service_asks_nothing(lab):
    service = vllm(hosts="npu-01,npu-02", parallel={"tp": 4}, secret_env={"VLLM_API_KEY": KEY})
    since = lab.shell("npu-01", "date +%s.%N")
    assert "[image." not in lab.deploy({"s": service}).text
    lab.deploy({"s": service})
    assert len(containers_made(lab, since)) == 1

    before, wrong = lab.containers(), {**service, "args": "--scheduling-policy fastest"}
    for arguments in (["-vvv"], ["--check"]):
        output = lab.play("deploy", {"s": wrong}, *arguments, **overruled(lab, wrong))
        assert output.status != 0 and KEY not in output.text
        assert "[image.refuses]" in output.text and "invalid choice: 'fastest'" in output.text
    assert lab.containers() == before
    assert "dry-run" not in lab.shell("npu-01", "docker ps --all; ls /run")


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"engine": "sglang", "image": "{{ lab_images.sglang }}", "args": "--kv-cache-dtype int3"}, "invalid choice"),
        ({"engine": "fastdeploy", "image": "{{ lab_images.fastdeploy }}", "args": "--new-flag 1"}, "--new-flag"),
        (
            {
                "engine": "mindie",
                "image": "{{ lab_images.mindie_wheel }}",
                "mindie_config": {"BackendConfig": {"ScheduleConfig": {"maxPreemptCount": 5}}},
            },
            "cpuMemSize cannot be 0",
        ),
    ],
)
def test_an_image_that_has_just_been_pulled_judges_too(lab, keys, words):
    right = vllm(**ONE, **{key: keys[key] for key in ("engine", "image")}, pull="always")
    wrong, podman = {**right, **keys}, {"ascend_container_runtime": "podman"}
    lab.play("deploy", {"s": wrong}, **overruled(lab, wrong), **podman).failed_with("image.refuses", words)
    assert lab.shell("npu-01", "podman ps --all --quiet") == ""
    assert "[image." not in lab.deploy({"s": right}, **podman).text


def test_mindie_reads_its_files_across_hosts_and_with_a_changed_model_config(lab):
    service = mindie(image="{{ lab_images.mindie_wheel }}", hosts="npu-01,npu-02", nodes=2, args="--dtype float16")
    assert "[image." not in lab.deploy({"s": service}).text


def test_an_image_that_cannot_be_asked_gets_a_line_and_is_started(lab):
    wrap = 'cd /usr/local/bin; mv vllm real; printf "#!/bin/sh\\nexec real \\"\\$@\\"" > vllm; chmod +x vllm'
    lab.shell("npu-01", f"docker run --name wrapped --network none {image_named(lab, 'vllm')} sh -c '{wrap}'")
    lab.shell("npu-01", "docker commit wrapped wrapped:v0.23.0; docker rm wrapped")
    text = lab.deploy({"s": vllm(**ONE, image="wrapped:v0.23.0")}).text
    assert "image.unasked" in text and "is not a Python program" in text
    assert "2 devices" in lab.chat("npu-01", "s")
