"""The controller's side of the lab: a network with a bridge and no route out."""

from __future__ import annotations

import os
import signal
import socket
from contextlib import suppress
from pathlib import Path

from . import kernel
from .cgroups import Cgroup
from .commands import LabError, run, spawn, tail, wait_until
from .layout import BRIDGE, CONTROLLER_ADDRESS, CONTROLLER_ADDRESS6, Lab


def start(lab: Lab) -> None:
    log = lab.state / "controller.log"
    holder = spawn(_cgroup(lab).create().wrap(["unshare", "--net", "sleep", "infinity"]), log)
    if not wait_until(lambda: Path(f"/proc/{holder.pid}/comm").read_text() == "sleep\n", 10):
        raise LabError(f"this machine does not allow a network namespace:\n{tail(log)}")
    configure_network(
        lab,
        "link set lo up",
        # A bridge with no address of its own takes that of a port, and changes it when the node stops.
        f"link add {BRIDGE} address 02:00:00:00:01:00 type bridge",
        f"address add {CONTROLLER_ADDRESS}/24 dev {BRIDGE}",
        f"link set {BRIDGE} up",
    )
    if has_ipv6():
        configure_network(lab, f"address add {CONTROLLER_ADDRESS6}/64 dev {BRIDGE} nodad")


def network(lab: Lab) -> Path:
    for holder in _cgroup(lab).processes():
        return Path(f"/proc/{holder}/ns/net")
    raise lab.not_up()


def join(lab: Lab) -> None:
    kernel.join_network(network(lab))


def configure_network(lab: Lab, *ip_commands: str, check: bool = True) -> None:
    run("nsenter", f"--net={network(lab)}", "ip", "-force", "-batch", "-", stdin="\n".join(ip_commands), check=check)


def has_ipv6() -> bool:
    return Path("/proc/sys/net/ipv6").exists()


def is_listening(address: str, port: int) -> bool:
    try:
        socket.create_connection((address, port), timeout=0.3).close()
    except OSError:
        return False
    return True


def end_leftover_commands(lab: Lab) -> None:
    """Ends what `lab run` left on the lab's network, such as SSH masters, sparing whoever asked."""
    if not _cgroup(lab).processes():
        return
    namespace = os.readlink(network(lab))
    spared = _own_ancestry()
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if int(process.name) not in spared and os.readlink(process / "ns/net") == namespace:
                os.kill(int(process.name), signal.SIGKILL)


def _own_ancestry() -> set[int]:
    ancestry = set()
    pid = os.getpid()
    while pid:
        ancestry.add(pid)
        pid = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])
    return ancestry


def _cgroup(lab: Lab) -> Cgroup:
    return Cgroup.of(lab).child("controller")
