"""maintain.yml and driver.yml under load. Each test has a lab of its own, since they reboot and break its nodes."""

import json
import re

import pytest

from ..driving import running_lab, vllm
from ..features.test_driver import NEW, OLD, VERSIONS, packages
from ..traffic import SLOW, seconds_until, streaming

SERVICES = {"s": vllm(env=SLOW, gateway={})}
NPU_HOSTS = ("--limit", "ascend")


class Chore:
    """A task file that writes each host's name on the controller. It fails, or waits, on a host that has a mark."""

    def __init__(self, directory):
        self.path, self._log = directory / "tasks.yml", directory / "log"
        self._log.touch()
        note = f"echo {{{{ inventory_hostname }}}} >> {self._log}"
        tasks = [
            {"name": "Note", "ansible.builtin.shell": note, "delegate_to": "localhost"},
            {"name": "Be empty", "ansible.builtin.shell": "! docker ps | grep -E 'ascend-.*-npu-0[0-9]-[0-9]'"},
            {"name": "Patch", "ansible.builtin.shell": "while [ -e /root/wait ]; do sleep 1; done; ! ls /root/fail"},
        ]
        self.path.write_text(json.dumps(tasks))

    @property
    def hosts(self):
        return self._log.read_text().split()


@pytest.fixture
def chore(tmp_path):
    return Chore(tmp_path)


@pytest.fixture
def nodes():
    with running_lab(3) as lab:
        yield lab


def boots(lab, hosts=None):
    return {host: lab.shell(host, "cat /proc/sys/kernel/random/boot_id") for host in hosts or lab.nodes}


def test_a_failed_task_stops_the_run_and_the_same_command_goes_on(nodes, chore):
    nodes.deploy(SERVICES)
    nodes.shell("npu-02", "touch /root/fail")
    with streaming(nodes) as traffic:
        failed = nodes.play("maintain", SERVICES, ascend_tasks=str(chore.path))
        failed.failed_with("maintain.failed] npu-02", "'Patch' failed", "Not maintained: npu-02, npu-03")
        assert (chore.hosts, failed.marked) == (["npu-01", "npu-02"], {"npu-02": "failed"})
        nodes.shell("npu-02", "rm /root/fail")
        finished = nodes.play("maintain", SERVICES, ascend_tasks=str(chore.path)).succeeded()
    assert (chore.hosts, traffic.problems) == (["npu-01", "npu-02", "npu-02", "npu-03"], [])
    assert "gw-01 is the only gateway host" in finished.text
    assert nodes.deploy(SERVICES).changed == 0
    assert set(nodes.on_every_node("ls -A /var/lib/npufleet-ascend | grep -c maintenance || true").values()) == {"0"}


def test_a_host_that_does_not_come_back_and_one_that_comes_back_faulty(nodes):
    def maintain():
        return nodes.play("maintain", SERVICES, *NPU_HOSTS, ascend_reboot=True, ascend_reboot_timeout=25)

    nodes.deploy(SERVICES)
    nodes.call("fault", "npu-01", "no-boot").succeeded()
    nodes.call("fault", "npu-02", "alarm-after-boot", 5).succeeded()
    before = boots(nodes, ["npu-02", "npu-03"])
    with streaming(nodes) as traffic:
        maintain().failed_with("maintain.failed] npu-01", "Timed out")
        maintain().failed_with("host.unreachable] npu-01", "Nothing was changed")
        assert boots(nodes, before) == before
        nodes.call("heal", "npu-01").succeeded()
        nodes.call("start", "npu-01").succeeded()
        maintain().failed_with("device.health] npu-02: device 5", "Maintained: npu-01")
        assert {node for node, _ in nodes.containers()} == {"npu-01", "npu-03"}
        assert boots(nodes, ["npu-03"])["npu-03"] == before["npu-03"]
        nodes.call("heal").succeeded()
        assert "done by an earlier run: npu-01" in maintain().succeeded().text
    assert traffic.problems == [] and nodes.deploy(SERVICES).changed == 0


def test_tasks_that_cannot_be_loaded_and_a_connection_that_is_lost_with_more_hosts_than_forks(nodes, chore):
    def maintain(tasks):
        return nodes.play("maintain", SERVICES, *NPU_HOSTS, "--forks", "2", ascend_tasks=str(tasks))

    nodes.deploy(SERVICES)
    before, broken, cutting = nodes.containers(), chore.path.with_name("broken.yml"), chore.path.with_name("cut.yml")
    broken.write_text(json.dumps([{"no_such_module": {}}]))
    maintain(broken).failed_with("no_such_module")
    broken.write_text(json.dumps({"tasks": []}))
    refused = maintain(broken).failed_with("maintain.failed] npu-01", "Nothing was drained")
    assert refused.marked["npu-01"] == "failed" and nodes.containers() == before

    # The first host of a play runs the tasks with run_once, so its loss is the hardest.
    cut = {"ansible.builtin.ping": {}, "vars": {"ansible_ssh_args": "-o ControlPath=none -o ProxyCommand=false"}}
    cutting.write_text(json.dumps([cut]))
    with streaming(nodes) as traffic:
        lost = maintain(cutting).failed_with("maintain.failed] npu-01", "connection was lost", "0 of 3 hosts")
        assert lost.marked["npu-01"] == "unreachable"
        broken.write_text(json.dumps([{"name": "Once", "ansible.builtin.fail": {}, "run_once": True}]))
        maintain(broken).failed_with("maintain.failed] npu-01", "'Once' failed", "0 of 3 hosts")
        maintain(chore.path).succeeded()
    assert (chore.hosts, traffic.problems) == (nodes.nodes, [])
    assert nodes.deploy(SERVICES).changed == 0


@pytest.mark.parametrize("limit", ["npu-01", "ascend"])
def test_an_include_that_fails_on_a_drained_host_is_named(nodes, tmp_path, limit):
    tasks = tmp_path / "tasks.yml"
    tasks.write_text(json.dumps([{"ansible.builtin.include_tasks": "missing.yml"}]))
    nodes.deploy(SERVICES)
    failed = nodes.play("maintain", SERVICES, "--limit", limit, ascend_tasks=str(tasks))
    failed.failed_with("maintain.failed] npu-01: the task 'include' failed", "No further host was taken")


def test_a_killed_controller(nodes, chore):
    arguments = (*NPU_HOSTS, "-e", f"ascend_tasks={chore.path}")
    nodes.deploy(SERVICES)
    nodes.shell("npu-02", "touch /root/wait")
    with streaming(nodes) as traffic:
        with nodes.playing("maintain", SERVICES, *arguments, "-v") as run:
            assert any("Next step:" in line and "drain" in line for line in run.stdout)
        with nodes.playing("maintain", SERVICES, *arguments) as run:
            assert any("Taking npu-02" in line for line in run.stdout)
            seconds_until(lambda: "npu-02" in chore.hosts, 120)
            nodes.play("maintain", SERVICES, *arguments).failed_with("run.held")
            nodes.play("deploy", SERVICES).failed_with("run.held")
        nodes.shell("npu-02", "rm /root/wait")
        nodes.play("maintain", SERVICES, *arguments).succeeded()
    assert (chore.hosts, traffic.problems) == (["npu-01", "npu-02", "npu-02", "npu-03"], [])
    assert nodes.deploy(SERVICES).changed == 0


def test_a_driver_is_checked_everywhere_then_tried_on_one_host(tmp_path):
    services = {"s": vllm(env=SLOW, gateway={}, nodes=2, parallel={"tp": 8, "dp": 2})}
    with running_lab(4) as nodes:
        files = packages(nodes, tmp_path)
        nodes.deploy(services)
        before = nodes.containers()
        nodes.shell("npu-04", "sed -i s/linux-headers/other-headers/ /var/lib/dpkg/status")
        nodes.play("driver", services, ascend_driver=files).failed_with(
            "npu-04", "driver.headers", "Nothing was drained"
        )
        nodes.play("driver", services, "--limit", "npu-01", ascend_driver=files).failed_with("limit.splits_replica")
        nodes.shell("npu-04", "sed -i s/other-headers/linux-headers/ /var/lib/dpkg/status")
        preview = nodes.play("driver", services, "--check", ascend_driver=files).succeeded()
        assert "Would take npu-03 and npu-04" in preview.text and nodes.containers() == before

        nodes.shell("npu-01", "sed -i s/linux-headers/other-headers/ /var/lib/dpkg/status")
        with streaming(nodes) as traffic:
            lost = nodes.play("driver", services, ascend_driver=files, ascend_ignore_findings="driver.headers")
            lost.failed_with("now has no driver")
            assert [nodes.shell(node, VERSIONS) for node in nodes.nodes[1:]] == [OLD] * 3
            nodes.shell("npu-01", "sed -i s/other-headers/linux-headers/ /var/lib/dpkg/status")
            nodes.play("driver", services, ascend_driver=files).succeeded()
        assert traffic.problems == [] and set(nodes.on_every_node(VERSIONS).values()) == {NEW}
        assert nodes.play("driver", services, ascend_driver=files).succeeded().changed == 0
        assert nodes.deploy(services).changed == 0


def test_all_hosts_and_two_gateway_hosts_reboot_with_replicas_of_two_hosts(tmp_path, chore):
    inventory = tmp_path / "gateways.json"
    inventory.write_text(json.dumps({"ascend_gateway": {"hosts": {"npu-05": None}}}))
    services = {
        "s": vllm(env=SLOW, gateway={}, hosts="npu-01,npu-02,npu-03,npu-04", nodes=2, parallel={"tp": 8, "dp": 2})
    }
    with running_lab(5) as nodes:
        arguments, hosts = nodes.inventories(inventory), [*nodes.nodes, "gw-01"]
        nodes.deploy(services, *arguments)
        before = boots(nodes, hosts)
        with streaming(nodes) as first, streaming(nodes, url="http://192.0.2.15:9000") as second:
            run = nodes.play("maintain", services, *arguments, ascend_tasks=str(chore.path), ascend_reboot=True)
        taken = re.findall(r"^Taking (.*);", run.succeeded().text, re.MULTILINE)
        assert taken == ["npu-01 and npu-02", "npu-03 and npu-04", "npu-05", "gw-01"]
        assert sorted(chore.hosts) == sorted(hosts) and not set(boots(nodes, hosts).values()) & set(before.values())
        # A gateway that reboots takes no new client, but cuts no stream. Meanwhile the other one serves.
        refused = ("APIConnectionError", "APITimeoutError")
        assert [one for one in (*first.problems, *second.problems) if not one["problem"].startswith(refused)] == []
        assert max(one["began"] for one in second.problems) < min(one["began"] for one in first.problems)
        assert nodes.deploy(services, *arguments).changed == 0
