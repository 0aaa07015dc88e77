"""A service's life under each ansible-core and each container runtime, in one lab."""

import json
import re
from pathlib import Path

import pytest

from ..driving import Lab, running_lab, vllm
from ..traffic import GATEWAY, status_of
from .cores import programs_of
from .pythons import find_python

FIRST, SECOND = ("npu-01", "ascend-s-npu-01-0"), ("npu-02", "ascend-s-npu-02-0")


class LabUnderCore(Lab):
    """Runs playbooks with one core, and hosts with the oldest Python for it. It keeps what Ansible warns of."""

    def __init__(self, lab, core, directory, **variables):
        super().__init__(lab.name, len(lab.nodes))
        self.programs, self.python, self.warnings = programs_of(core), find_python(core.host_python).executable, set()
        settings = {"vars": {"ansible_python_interpreter": str(self.python), **variables}}
        inventory = directory / "hosts.json"
        inventory.write_text(json.dumps({"ascend": settings, "ascend_gateway": settings}))
        self.arguments = lab.inventories(inventory)

    def call(self, *arguments, **options):
        words = [self.programs / word if word == "ansible-playbook" else word for word in arguments]
        return super().call(*words, **options)

    def play(self, playbook, services, *arguments, **variables):
        output = super().play(playbook, services, *self.arguments, *arguments, **variables)
        self.warnings.update(re.findall(r"(?:\[(?:DEPRECATION )?WARNING\]|\w+Warning):.*\n.*", output.text))
        return output


@pytest.fixture(scope="session")
def two_nodes(cores):
    prefixes = {find_python(core.host_python).prefix for core in cores}
    # The nodes have the machine's /usr already.
    shares = [word for prefix in prefixes if not prefix.is_relative_to(Path("/usr")) for word in ("--share", prefix)]
    with running_lab(2, *shares) as lab:
        yield lab


@pytest.fixture(params=["docker", "podman"])
def runtime(request):
    return request.param


@pytest.fixture
def lab(two_nodes, core, runtime, tmp_path):
    yield LabUnderCore(two_nodes, core, tmp_path, ascend_container_runtime=runtime)
    two_nodes.shell("gw-01", "podman ps -aq | xargs -r podman rm -f")
    two_nodes.reset()


def test_deploy_update_roll_back_and_remove(lab, runtime):
    service = vllm(gateway={})
    lab.deploy({"s": service})
    deployed = lab.containers(runtime)
    assert sorted(deployed) == [FIRST, SECOND]
    assert lab.shell("gw-01", f"{runtime} ps -q") and status_of(lab, f"{GATEWAY}/v1/models") == "200"

    again = lab.deploy({"s": service}, "-vvv")
    assert again.changed == 0 and lab.containers(runtime) == deployed
    assert f"executable location = {lab.programs}/" in again.text
    assert re.search(rf"SSH: EXEC .*{re.escape(str(lab.python))}", again.text)

    service["revision"] = "2"
    lab.deploy({"s": service})
    updated = lab.containers(runtime)
    assert updated[FIRST] != deployed[FIRST] and updated[SECOND] != deployed[SECOND]

    failed = lab.play("deploy", {"s": {**service, "env": {"STANDIN_CRASH_ON": "npu-01"}}})
    failed.failed_with("ran out of memory", "s-npu-01-0 was rolled back")
    assert lab.containers(runtime)[SECOND] == updated[SECOND]
    assert "stand-in" in lab.chat("npu-01", "s") and status_of(lab, f"{GATEWAY}/v1/models") == "200"
    assert lab.deploy({"s": service}).changed == 0

    lab.play("remove", {}, ascend_only="s").succeeded()
    leftovers = f"{runtime} ps -aq; ls -d /var/lib/npufleet* /run/npufleet* 2>/dev/null || true"
    assert [lab.shell(node, leftovers) for node in ("gw-01", *lab.nodes)] == ["", "", ""]
    assert lab.warnings == set()
