import shutil

import pytest

from ..driving import execute
from ..planning import ROOT


def tarball(directory):
    execute("ansible-galaxy", "collection", "build", "--output-path", directory).succeeded()
    return next(directory.glob("*.tar.gz"))


def git_url(directory):
    """A repository of the working tree, so that what is tested is not the last commit."""
    repository = directory / "repository"
    shutil.copytree(ROOT, repository, symlinks=True, ignore=shutil.ignore_patterns(".?*", "__pycache__"))
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.com")
    for command in (("init",), ("add", "."), (*identity, "commit", "-m", "test")):
        execute("git", *command, cwd=repository).succeeded()
    return f"git+file://{repository}"


@pytest.mark.parametrize("source", [tarball, git_url])
def test_the_installed_collection_runs_a_recipe(lab, tmp_path, source):
    outside = {"cwd": tmp_path, "ANSIBLE_COLLECTIONS_PATH": str(tmp_path / "collections")}
    execute("ansible-galaxy", "collection", "install", source(tmp_path), **outside).succeeded()

    services = {"s": {"recipe": "deepseek-r1-w8a8", "model": "{{ lab_models.moe }}", "hosts": "npu-01,npu-02"}}
    mirrors = {"quay.io": "{{ lab_registry }}"}
    run = lab.play("npufleet.ascend.deploy", services, "-vv", options=outside, ascend_image_mirrors=mirrors)
    assert f"{tmp_path}/collections" in run.succeeded().text
    assert "2 nodes" in lab.chat("npu-01", "s")
