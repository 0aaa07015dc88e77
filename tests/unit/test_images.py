import io
import json
import tarfile

import pytest
from ansible_collections.npufleet.ascend.plugins.module_utils._containers.builds import content_of
from ansible_collections.npufleet.ascend.plugins.plugin_utils._inventory.images import registry_of

from ..planning import inventory_of, plan_one, vllm
from .hosts_in_memory import Hosts

IMAGE = vllm()["image"]


@pytest.fixture
def archive(tmp_path):
    def write(*tags):
        parts = {
            "manifest.json": [{"Config": "blobs/sha256/new-id", "RepoTags": tags}],
            "blobs/sha256/new-id": {"rootfs": {"diff_ids": ["sha256:1"]}, "config": {"Env": ["A=1"]}},
        }
        with tarfile.open(tmp_path / "images.tar", "w") as file:
            for name, part in parts.items():
                entry = tarfile.TarInfo(name)
                entry.size = len(json.dumps(part))
                file.addfile(entry, io.BytesIO(json.dumps(part).encode()))
        return str(tmp_path / "images.tar")

    return write


def deploy(hosts, **keys):
    hosts.seen["npu-2"]["images"].setdefault(IMAGE, None)
    return hosts.run("deploy", {"s": vllm(**keys)})


@pytest.mark.parametrize("pull", ["missing", "never"])
def test_an_archive_goes_only_to_the_host_that_lacks_the_image(archive, pull):
    pulls = deploy(Hosts(2), image_archive=archive(IMAGE), pull=pull).work.pulls
    assert [(host, order["may_pull"]) for (host, *_), order in pulls.items()] == [("npu-2", False)]


def test_always_loads_where_the_id_differs(archive):
    hosts = Hosts(2)
    hosts.seen["npu-2"]["images"][IMAGE] = "new-id"
    assert list(deploy(hosts, image_archive=archive(IMAGE), pull="always").work.pulls) == [("npu-1", IMAGE, "")]


@pytest.mark.parametrize(
    ("layer", "variable", "is_loaded"),
    [("sha256:1", "A=1", False), ("sha256:2", "A=1", True), ("sha256:1", "A=2", True)],
)
def test_an_image_is_known_by_its_content_where_docker_gives_it_another_id(archive, layer, variable, is_loaded):
    hosts = Hosts(1)
    hosts.inspected["npu-1"]["image"]["content"] = content_of([layer], {"Env": [variable], "User": "", "Labels": None})
    run = hosts.run("deploy", {"s": vllm(image_archive=archive(IMAGE), pull="always")})
    assert bool(run.work.pulls) is is_loaded


def test_the_hosts_of_a_replica_may_have_one_image_under_different_ids():
    hosts = Hosts(2)
    hosts.seen["npu-2"]["images"][IMAGE] = "digest-of-the-manifest"
    hosts.inspected["npu-2"]["image"]["content"] = "image-id"
    run = hosts.run("deploy", {"s": vllm(nodes=2)})
    assert run.errors == [] and [spec["image_id"] for _, spec in run.specs] == ["image-id", "digest-of-the-manifest"]


def test_an_archive_that_cannot_serve_is_named(archive, tmp_path):
    assert "holds other:1, not" in deploy(Hosts(2), image_archive=archive("docker.io/library/other:1")).said(
        "image.archive"
    )
    (tmp_path / "junk").write_text("junk")
    assert deploy(Hosts(2), image_archive=str(tmp_path / "junk")).errors == ["image.archive"]


def test_the_plan_lists_every_image():
    service = vllm(gateway={}, host_overrides={"npu-2": {"image": "example.com/canary:v0.23.0"}})
    planned = plan_one(service, 2, groups={"ascend_gateway": ["gw"]})
    assert planned.data["images"] == ["example.com/canary:v0.23.0", IMAGE, "haproxy:3.0"]
    assert "Images to mirror:\n  example.com/canary" in planned.decision.report


def test_logins_are_found_by_the_registry_of_an_image():
    given = {name: {"username": "u", "password": name} for name in ("https://Example.com:5000/", "index.docker.io")}
    logins = inventory_of({"s": vllm()}, ascend_registries=given).settings.registries
    assert [logins[registry_of(image)][1] for image in ("example.com:5000/a/b:1", "haproxy:3.0")] == list(given)
    assert plan_one(vllm(), ascend_registries={"a.example": {"username": "u", "password": 123}}).errors == [
        "value.unquoted"
    ]


@pytest.mark.parametrize("name", ["harbor", "https://harbor/", "*"])
def test_a_password_never_goes_to_the_hub_by_mistake(name):
    assert plan_one(vllm(), ascend_registries={name: {"username": "u", "password": "p"}}).errors == ["value.invalid"]
