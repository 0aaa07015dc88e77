"""Lets a node reboot itself. Its `shutdown` and `reboot` only write to a pipe, and a process outside cycles its power.

So no system call that could end the machine is ever made.
"""

from __future__ import annotations

import os
import sys
import time
from pathlib import Path

from .cgroups import Cgroup
from .commands import spawn
from .layout import LAB_SOURCE, Lab, write_file
from .node import Node

_PIPE = "/var/lib/lab-power"
# Long enough for the command's answer to reach whoever gave it.
_SHUTDOWN_SECONDS = 0.5

_COMMAND = f"""\
#!/bin/sh
case "${{0##*/}} $* " in
    reboot*|*" -r "*|*" --reboot "*) echo reboot > {_PIPE} ;;
    *) echo off > {_PIPE} ;;
esac
"""


def install(node: Node) -> None:
    """The caller must be on the controller's network."""
    for name in ("shutdown", "reboot", "poweroff", "halt"):
        write_file(node.overlay_tree / "usr/sbin" / name, _COMMAND, 0o755)
    pipe = node.private_tree / _PIPE.lstrip("/")
    os.mkfifo(pipe, 0o600)
    # A shell waits, since a Python for each node would cost more memory than the node's sshd.
    wait = 'while read -r request < "$0"; do "$@" "$request"; done'
    act = ["env", f"PYTHONPATH={LAB_SOURCE.parent}", sys.executable, "-m", "lab.fleet.reboot"]
    command = ["sh", "-c", wait, str(pipe), *act, node.lab.name, node.host.name]
    spawn(Cgroup.of(node.lab).child("power").create().wrap(command), node.console)


def no_boot_file(node: Node) -> Path:
    """While it exists, a node that reboots stays off."""
    return node.disk / "no-boot"


def _cycle(node: Node, request: str) -> None:
    time.sleep(_SHUTDOWN_SECONDS)
    with_systemd = Path(f"/proc/{node.init_pid()}/comm").read_text() == "systemd\n"
    node.power_off()
    if request == "reboot" and not no_boot_file(node).exists():
        node.power_on(with_systemd)


if __name__ == "__main__":
    _lab = Lab(sys.argv[1])
    _cycle(Node(_lab, _lab.host(sys.argv[2])), sys.argv[3])
