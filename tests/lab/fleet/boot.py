"""A node's first process. It starts in new namespaces, assembles the node's root and starts its daemons."""

from __future__ import annotations

import os
import re
import shlex
import socket
import stat
import subprocess
import sys
import uuid
from pathlib import Path
from typing import NoReturn

from ..standins.driver import FABRIC, Driver, installed_version
from . import cgroups, controller, kernel, systemd
from .commands import CLEAN_ENVIRONMENT, run
from .layout import BRIDGE, CONTROLLER_ADDRESS, Host, Lab
from .node import Node

STANDARD_DEVICES = {"null": (1, 3), "zero": (1, 5), "full": (1, 7), "random": (1, 8), "urandom": (1, 9), "tty": (5, 0)}
DRIVER_USER = 1000


def boot(node: Node, controller_network: Path, with_systemd: bool) -> NoReturn:
    # /proc is still the machine's, so this is the id by which the machine knows us.
    node.pid_file.write_text(os.readlink("/proc/self"))
    os.umask(0o022)
    socket.sethostname(node.host.name)
    _plug_in(node.host, controller_network)
    _mount_disk(node)
    _mount_kernel_trees(node.private_tree)
    if node.host.has_npus:
        _start_driver(node)
    for share in map(Path, node.lab.shape.shares):
        kernel.bind(share, node.private_tree / share.relative_to("/"), read_only=True)
    kernel.switch_root(node.private_tree)
    Path(f"/run/booted-{node.host.name}").touch()
    if with_systemd:
        systemd.become()
    _start_daemons()
    os.execvpe("catatonit", ["catatonit", "--", "sleep", "infinity"], CLEAN_ENVIRONMENT)


def _plug_in(host: Host, controller_network: Path) -> None:
    commands = [
        "link set lo up",
        # A fixed MAC keeps the neighbours' caches right across a reboot.
        f"link add eth0 address 02:00:00:00:00:{host.number + 1:02x} type veth"
        f" peer name {host.name} netns {controller_network}",
        f"address add {host.address}/24 dev eth0",
        "link set eth0 up",
        f"route add default via {CONTROLLER_ADDRESS}",
    ]
    if controller.has_ipv6():
        commands.append(f"address add {host.address6}/64 dev eth0 nodad")
    run("ip", "-batch", "-", stdin="\n".join(commands))
    run("nsenter", f"--net={controller_network}", "ip", "link", "set", host.name, "master", BRIDGE, "up")


def _mount_disk(node: Node) -> None:
    root = node.private_tree
    kernel.bind(root, root)
    lowers = {"usr": Path("/usr"), "etc": Path("/etc")}
    if node.host.has_npus:
        lowers["data"] = (node.lab.state / "weights").resolve()
    for name, lower in lowers.items():
        upper, work = node.overlay_tree / name, node.disk / "work" / name
        upper.mkdir(parents=True, exist_ok=True)
        work.mkdir(parents=True, exist_ok=True)
        kernel.mount("overlay", root / name, f"lowerdir={lower},upperdir={upper},workdir={work}")


def _mount_kernel_trees(root: Path) -> None:
    kernel.mount("proc", root / "proc")
    kernel.mount("sysfs", root / "sys")
    cgroups.mount_own_view(root / "sys/fs/cgroup")
    kernel.mount("tmpfs", root / "run", "mode=755")
    for name in ("lock", "sshd"):
        (root / "run" / name).mkdir()
    # Ansible tells by this that a reboot has happened, and the kernel's own is the machine's.
    (root / "run/boot_id").write_text(f"{uuid.uuid4()}\n")
    kernel.bind(root / "run/boot_id", root / "proc/sys/kernel/random/boot_id")
    dev = root / "dev"
    kernel.mount("tmpfs", dev, "mode=755")
    kernel.mount("devpts", dev / "pts", "newinstance,ptmxmode=666,mode=620,gid=5")
    kernel.mount("tmpfs", dev / "shm", "mode=1777")
    for name, numbers in STANDARD_DEVICES.items():
        _make_device(dev / name, numbers, 0o666)
    (dev / "ptmx").symlink_to("pts/ptmx")
    (dev / "fd").symlink_to("/proc/self/fd")
    for descriptor, name in enumerate(("stdin", "stdout", "stderr")):
        (dev / name).symlink_to(f"/proc/self/fd/{descriptor}")


def _start_driver(node: Node) -> None:
    root = node.private_tree
    kernel.bind(node.lab.state / "fabric", root / FABRIC.lstrip("/"))
    driver = Driver.load(str(root))
    driver.version, driver.firmware_version = (installed_version(part, str(root)) for part in ("driver", "firmware"))
    for device in driver.devices:
        device.double_bit_errors = 0
        device.health = "Alarm" if device.fails_at_boot else device.health
    driver.save()
    for name in (*driver.control_devices, *(f"davinci{device.id}" for device in driver.devices)):
        (root / "dev" / name).parent.mkdir(exist_ok=True)
        _make_device(root / "dev" / name, STANDARD_DEVICES["null"], 0o660)
        os.chown(root / "dev" / name, DRIVER_USER, DRIVER_USER)


def _make_device(path: Path, numbers: tuple[int, int], mode: int) -> None:
    os.mknod(path, stat.S_IFCHR, os.makedev(*numbers))
    path.chmod(mode)


def _start_daemons() -> None:
    daemons = [["/usr/sbin/sshd", "-D", "-e"], ["dockerd"]]
    if Path("/var/lib/containers/storage").exists():
        # What podman-restart.service does at boot.
        daemons.append(["podman", "start", "--all", "--filter", "restart-policy=always"])
    # What systemd does with the units that are enabled.
    for unit in Path(systemd.ENABLED_UNITS).glob("multi-user.target.wants/*.service"):
        text = unit.read_text() if unit.exists() else ""
        daemons += map(shlex.split, re.findall(r"^ExecStart=(.+)", text, re.MULTILINE))
    for argv in daemons:
        subprocess.Popen(argv, env=CLEAN_ENVIRONMENT, start_new_session=True)


def main(lab: Lab, name: str, with_systemd: bool) -> None:
    # The controller's process cannot be looked up from the new PID namespace, which the fork enters.
    controller_network = controller.network(lab)
    # The parent leaves, since cgroup v2 wants the node's top group empty.
    if os.fork() == 0:
        boot(Node(lab, lab.host(name)), controller_network, with_systemd)


if __name__ == "__main__":
    main(Lab(sys.argv[1]), sys.argv[2], "--systemd" in sys.argv)
