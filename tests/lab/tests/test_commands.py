"""The lab's own commands."""

from __future__ import annotations

import json
import os
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from ..fleet import cli
from ..fleet.layout import STATE_ROOT
from .harness import HCCN_TOOL, LAB, Harness, eventually


def cgroups_of(lab: Harness) -> list[Path]:
    return [Path(top, name) for top, names, _ in os.walk("/sys/fs/cgroup") for name in names if name.endswith(lab.name)]


def network_namespaces(pids: list[str]) -> set[str]:
    found = set()
    for pid in pids:
        with suppress(OSError):
            found.add(os.readlink(f"/proc/{pid}/ns/net"))
    return found


@pytest.mark.parametrize("connection", ["ssh", "paramiko"])
def test_ansible_reaches_every_host(lab: Harness, connection: str) -> None:
    assert lab.call("run", "ansible", "all", "-c", connection, "-m", "ping").stdout.count('"pong"') == 3


def test_run_keeps_the_callers_context_and_has_no_route_out(lab: Harness) -> None:
    result = lab.call("run", "sh", "-c", "pwd; cat; ip route show default; exit 7", stdin="typed\n", check=False)
    assert (result.stdout, result.returncode) == (f"{Path.cwd()}\ntyped\n", 7)


def test_nodes_keep_their_files_to_themselves(lab: Harness, shared_directory: Path) -> None:
    (shared_directory / "note").write_text("shared")
    files = [f"{directory}/{lab.name}" for directory in ("/etc", "/usr", "/var/lib", "/tmp", "/root", "/data")]
    lab.shell("npu-01", f"touch {' '.join(files)}")
    assert lab.shell("npu-02", f"ls {' '.join(files)}; cat {shared_directory}/note").stdout == "shared"
    assert not any(map(os.path.exists, files))


def test_a_power_cut_keeps_the_disk_and_brings_containers_back(lab: Harness) -> None:
    container = lab.start("npu-02", "base", "echo booted; sleep 600", options="--restart unless-stopped")
    lab.call("run", "ansible", "npu-02", "-m", "raw", "-a", "echo kept > /root/note")
    lab.call("fault", "npu-02", "missing-shard")
    lab.call("fault", "npu-02", "link-down")
    lab.call("stop", "npu-02")
    assert "is stopped" in lab.call("node", "npu-02", "true", check=False).stderr
    assert lab.shell("npu-01", f"{HCCN_TOOL} -i 0 -ping -g address 198.51.100.22", check=False).returncode == 1
    lab.call("heal")
    lab.call("start", "npu-02")
    assert "kept" in lab.call("run", "ansible", "npu-02", "-m", "raw", "-a", "cat /root/note").stdout
    assert eventually(lambda: lab.logs(container) == "booted\nbooted\n")
    healed = lab.shell("npu-02", f"{HCCN_TOOL} -i 0 -link -g; ls /data/*/*-00003-of-* | wc -l").stdout
    assert healed == "link status: UP\n3\n"


def test_up_replaces_a_lab_and_down_leaves_nothing(spare_lab: Harness) -> None:
    lab = spare_lab
    lab.up("--nodes", "1", "--hardware", "310p")
    assert "| 2304    310P3 " in lab.shell("npu-01", "npu-smi info; touch /root/old").stdout
    lab.up("--nodes", "1", "--hardware", "a3")
    assert lab.images["vllm"].endswith(":v0.23.0-a3")
    assert ": 4521987\n" in lab.shell("npu-01", "test ! -e /root/old && npu-smi info -t spod-info -i 1 -c 1").stdout
    lab.start("npu-01", "base", "sleep 600")
    stray = lab.call("run", "sh", "-c", "sleep 600 > /dev/null 2>&1 & echo $!").stdout.strip()
    groups = cgroups_of(lab)
    pids = [
        stray,
        *(pid for group in groups for procs in group.rglob("cgroup.procs") for pid in procs.read_text().split()),
    ]
    namespaces = network_namespaces(pids)
    assert len(namespaces) == 3

    lab.call("down")
    assert not namespaces & network_namespaces([name for name in os.listdir("/proc") if name.isdigit()])
    assert cgroups_of(lab) == []
    assert lab.name not in Path("/proc/self/mountinfo").read_text()
    assert not (STATE_ROOT / lab.name).exists()


def test_down_cleans_up_after_a_killed_up(spare_lab: Harness) -> None:
    with subprocess.Popen([str(LAB), "up", "--nodes", "1"], env=spare_lab.environment) as interrupted:
        assert eventually((STATE_ROOT / spare_lab.name / "nodes/npu-01/init.pid").exists)
        interrupted.kill()
    assert cgroups_of(spare_lab)
    spare_lab.call("down")
    assert cgroups_of(spare_lab) == []


def test_up_explains_why_it_needs_root(monkeypatch: pytest.MonkeyPatch, capsys: pytest.CaptureFixture[str]) -> None:
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    assert cli.main(["up"]) == 1
    assert "needs root: it makes namespaces" in capsys.readouterr().err
    assert cli.main(["fault", "--list"]) == 0
    assert "link-down" in capsys.readouterr().out.splitlines()


def test_shards_are_as_long_as_their_headers_say(lab: Harness) -> None:
    script = "f=$(ls /data/Qwen3-32B/model-00001-*); stat -c %s $f; n=$(od -An -N8 -tu8 $f); head -c $((8 + n)) $f"
    size, header = lab.shell("npu-01", f"{script} | tail -c +9").stdout.split("\n", 1)
    ends = [tensor["data_offsets"][1] for name, tensor in json.loads(header).items() if name != "__metadata__"]
    assert int(size) == 8 + len(header) + max(ends)
