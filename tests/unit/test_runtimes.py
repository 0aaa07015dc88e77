import json
import resource

import pytest
from ansible_collections.npufleet.ascend.plugins.module_utils._containers import limits
from ansible_collections.npufleet.ascend.plugins.module_utils._containers.runtime import Runtime
from ansible_collections.npufleet.ascend.plugins.module_utils._host.commands import HostError

from ..planning import vllm
from .hosts_in_memory import Hosts


@pytest.fixture
def program(tmp_path, monkeypatch):
    """Puts a shell script on PATH as a runtime. Returns how to read its calls."""

    def install(name, script):
        (tmp_path / name).write_text(f'#!/bin/sh\necho "$@" >> {tmp_path}/calls\n{script}\n')
        (tmp_path / name).chmod(0o755)
        return lambda: (tmp_path / "calls").read_text().splitlines()

    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    return install


@pytest.mark.parametrize(
    ("own", "replaced"),
    [
        ("--pids-limit 100", "pids-limit"),
        ("--pids-limit=100", "pids-limit"),
        ("--ulimit memlock=-1 --ulimit nofile=5:5", "nofile"),
        ("--ulimit=nofile=5", "nofile"),
        ("--security-opt label=type:my_t", "label"),
        ("--security-opt=label:disable", "label"),
        ("--ulimit memlock=-1 --security-opt no-new-privileges --label nofile=1", "nothing"),
    ],
)
def test_the_operators_flags_replace_ours(own, replaced):
    ours = limits.options("docker", [])
    assert len(ours) == 3 and "--security-opt=label=disable" in ours
    assert limits.options("docker", own.split()) == [flag for flag in ours if replaced not in flag]


@pytest.mark.parametrize(
    ("capabilities", "kernel", "files"),
    [("1ffffffffff", 1 << 30, 1 << 20), ("1ffffffffff", 500_000, 500_000), ("1fffeffffff", 1 << 30, 4096)],
)
def test_no_more_open_files_are_asked_for_than_the_host_can_give(monkeypatch, capabilities, kernel, files):
    texts = {"/proc/self/status": f"CapPrm:\t0\nCapEff:\t{capabilities}\n", "/proc/sys/fs/nr_open": f"{kernel}\n"}
    monkeypatch.setattr(limits, "read_text", texts.get)
    monkeypatch.setattr(resource, "getrlimit", lambda kind: (1024, 4096))
    assert f"--ulimit=nofile={files}:{files}" in limits.options("docker", [])


@pytest.mark.parametrize(
    "said",
    [
        'short-name "a/b:1" did not resolve to an alias and no unqualified-search registries are defined in "/etc/x"',
        "short-name resolution enforced but cannot prompt without a TTY",
        "image name provided is a short name and no search registries are defined in the registries config file.",
    ],
)
def test_a_short_name_that_podman_cannot_resolve_is_on_the_hub(program, said):
    calls = program("podman", f"[ $2 = docker.io/a/b:1 ] || {{ echo 'Error: {said}' >&2; exit 125; }}")
    Runtime("podman").pull("a/b:1", None)
    assert calls() == ["pull a/b:1", "pull docker.io/a/b:1"]


def test_the_hub_never_stands_in_for_the_hosts_own_registry(program):
    said = 'Completed short name "a/b:1" with unqualified-search registries\nError: registry.example.com is down'
    calls = program("podman", f"echo '{said}' >&2; exit 125")
    with pytest.raises(HostError, match="is down"):
        Runtime("podman").pull("a/b:1", None)
    assert calls() == ["pull a/b:1"]


def server(version, **details):
    return json.dumps({"Components": [{"Name": "Engine", "Version": version, "Details": details}]})


@pytest.mark.parametrize(
    ("said", "old"),
    [
        (server("18.09.9"), "18.09.9"),
        (server("20.10.9"), "20.10.9"),
        (server("20.10.5+dfsg1"), "20.10.5+dfsg1"),
        (server("18.09.0", EulerVersion="18.09.0.101"), "18.09.0.101"),
        (server("18.09.0", EulerVersion="18.09.0.325"), None),
        (server("20.10.10"), None),
        (server("29.0.0"), None),
        (server("dev"), None),
        ("null", None),
        ("", None),
    ],
)
def test_a_docker_that_forbids_clone3_is_known_by_its_version(program, said, old):
    program("docker", f"echo '{said}'")
    assert Runtime("docker").old_docker() == old


@pytest.mark.parametrize(
    ("version", "trial", "container", "loses_seccomp"),
    [
        ("19.03.15", 1, {}, True),
        ("19.03.15", 0, {}, False),
        ("19.03.15", 1, {"extra_args": "--security-opt seccomp=/etc/mine.json"}, False),
        ("24.0.7", 1, {}, False),
    ],
)
def test_only_an_image_that_cannot_start_threads_loses_seccomp(program, version, trial, container, loses_seccomp):
    calls = program("docker", f"case $* in version*) echo '{server(version)}';; *threading*) exit {trial};; esac")
    [(_, spec)] = Hosts(1).run("deploy", {"s": vllm(container=container)}).specs
    Runtime("docker").run(spec["container"], {}, ["launcher"])
    assert calls()[-1].endswith(f"{spec['container']['image']} launcher")
    assert ("seccomp=unconfined" in calls()[-1]) is loses_seccomp


@pytest.mark.parametrize(
    ("driver", "has_own_containerd", "is_apart"),
    [
        ("io.containerd.snapshotter.v1", False, True),
        ("io.containerd.snapshotter.v1", True, False),
        ("xfs", False, False),
    ],
)
def test_room_is_looked_for_where_the_images_are(program, tmp_path, driver, has_own_containerd, is_apart):
    program("docker", f"echo {tmp_path}/data; echo '[[driver-type {driver}]]'")
    program("containerd", """echo 'version = 3'; echo "root = '/var/lib/containerd'" """)
    (tmp_path / "data" / ("containerd/daemon" if has_own_containerd else "image")).mkdir(parents=True)
    assert Runtime("docker").storage_directory() == ("/var/lib/containerd" if is_apart else f"{tmp_path}/data")


def test_an_old_boot_unit_is_replaced_with_nothing_else_touched():
    hosts = Hosts(2).deployed({"s": vllm()})
    hosts.seen["npu-2"]["has_stale_files"] = True
    agenda = hosts.run("deploy", {"s": vllm()}).work.agenda
    assert [(host, order["action"]) for work in agenda.host_work for host, order in work.orders] == [
        ("npu-2", "refresh")
    ]
    assert not agenda.changes and not hosts.run("status", {"s": vllm()}).findings
