"""Runs the host's keepalived for the address that floats between the gateway hosts.

/var/lib/npufleet-ascend/.floating/OWNER/
    keepalived.conf
    control          a script that starts keepalived (start), and that tells it whether a gateway serves (serves)

It is a process of its own, so a keepalived that the host runs for something else is not touched.
"""

from __future__ import annotations

import contextlib
import ipaddress
import os
import re
import shutil
import signal
import time
from pathlib import Path

from .._containers import boot
from .._containers.generations import ROOT, remove_root_if_empty
from .._host import locks
from .._host.changes import Changes
from .._host.commands import HostError, find_program, run
from .._host.files import FileState, file_state, read_text, write_file
from . import handover
from .gateway import Gateway, stored_names
from .haproxy import DIRECTORY as GATEWAYS
from .haproxy import name_of
from .messages import Floating, FloatingReport, Handover

DIRECTORY = ROOT / ".floating"

_STOP_SECONDS = 10
# By then another host has the address, and has told the neighbours.
_TAKEOVER_SECONDS = 2
# All hosts have the same priority, so the address stays where it is when a host comes back. Each gateway that does not
# serve lowers its host's priority. It never rules the host out, or a gateway that is down on all hosts would take the
# address away from the other gateways too.
_PRIORITY, _WEIGHT = 250, -4


class FloatingAddress:
    def __init__(self, owner: str) -> None:
        self._owner, self._directory, self._at_boot = owner, DIRECTORY / owner, f"floating-address.{owner}"
        self._config, self._control = self._directory / "keepalived.conf", self._directory / "control"
        # With the default pid files, keepalived would refuse to start beside another keepalived.
        self._pid_files = [Path(f"/run/npufleet-ascend.{owner}.{part}.pid") for part in ("keepalived", "vrrp")]

    def report(self, wanted: Floating | None) -> FloatingReport:
        try:
            is_current, problem = self._is_current(self._files(wanted)) if wanted else not self._directory.exists(), ""
        except HostError as error:
            is_current, problem = False, str(error)
        holds = wanted is not None and handover.is_held(wanted["address"])
        return {"is_current": is_current, "problem": problem, "holds": holds, "exists": self._directory.exists()}

    def apply(self, wanted: Floating | None, changes: Changes) -> None:
        if self.report(wanted)["is_current"]:
            return
        files = self._files(wanted) if wanted else {}
        changes.compare("keepalived", read_text(self._config), files[self._config].text if files else "")
        if changes.check_mode:
            return
        if wanted:
            self._start(wanted["address"], files)
        else:
            self._remove()

    def hand_over(self, move: Handover, changes: Changes) -> None:
        """Gives the address up, and waits for the connections that are open through it. Other calls may go on."""
        if changes.check_mode or not handover.is_held(move["address"]):
            self.apply(None, changes)
            return
        handover.keep_hidden(move)
        try:
            self.apply(None, changes)
            time.sleep(_TAKEOVER_SECONDS)
            handover.await_connections(move, self._end_keep_alive())
        finally:
            handover.undo(move["address"])

    def _end_keep_alive(self) -> list[int]:
        """After a reload, HAProxy closes each earlier connection when it has answered. Returns the gateways' ports."""
        ports = []
        with locks.alone():
            for gateway in (Gateway(self._owner, name) for name in stored_names(self._owner)):
                container = gateway.state and gateway.container(gateway.state["runtime"])
                if gateway.state and container and container["running"]:
                    ports.append(gateway.state["settings"]["port"])
                    with contextlib.suppress(HostError):  # The open requests deserve their time all the same.
                        gateway.haproxy.reload(gateway.runtime(None))
        return ports

    def _is_current(self, files: dict[Path, FileState]) -> bool:
        is_written = all(file_state(path) == file for path, file in files.items())
        return is_written and self._process() is not None and not boot.damaged_files(self._at_boot, str(self._control))

    def _process(self) -> int | None:
        """Of the processes that run with our configuration, the parent."""
        ours = {
            path.name: re.findall(r"^PPid:\s*(\d+)", read_text(path / "status"), re.MULTILINE)
            for path in Path("/proc").glob("[0-9]*")
            if f"\0-f\0{self._config}\0" in read_text(path / "cmdline")
        }
        return next((int(number) for number, parent in ours.items() if ours.keys().isdisjoint(parent)), None)

    def _start(self, address: str, files: dict[Path, FileState]) -> None:
        for directory in (ROOT, DIRECTORY, self._directory):
            directory.mkdir(mode=0o700, exist_ok=True)
        for path, file in files.items():
            write_file(path, file)
        process = self._process()
        if process:  # keepalived reads its configuration again, and keeps the address meanwhile.
            os.kill(process, signal.SIGHUP)
        else:
            handover.undo(address)  # A handover may have been killed.
            started = run([str(self._control), "start"])
            if started.status:
                raise HostError(f"keepalived does not start: {started.text}")
        boot.want(self._at_boot, str(self._control))

    def _remove(self) -> None:
        """keepalived tells the others as it ends, so one of them has the address within a second."""
        boot.unwant(self._at_boot)
        process, deadline = self._process(), time.monotonic() + _STOP_SECONDS
        if process:
            os.kill(process, signal.SIGTERM)
        while self._process():
            if time.monotonic() > deadline:
                raise HostError(f"keepalived, process {process}, does not end")
            time.sleep(0.1)
        shutil.rmtree(self._directory, ignore_errors=True)
        with contextlib.suppress(OSError):
            DIRECTORY.rmdir()
        remove_root_if_empty()

    def _files(self, wanted: Floating) -> dict[Path, FileState]:
        keepalived = find_program("keepalived")
        if not keepalived:
            raise HostError("keepalived is not installed")
        control = f"""\
#!/bin/sh
# Written by npufleet.ascend, which overwrites any change.
case "$1" in
start) exec {keepalived} --vrrp -f {self._config} -p {self._pid_files[0]} -r {self._pid_files[1]} ;;
serves) [ ! -e "$3" ] && grep -qs ":$2 0*:0000 0A" /proc/net/tcp /proc/net/tcp6 ;;
esac
"""
        return {
            self._config: FileState(self._configuration(wanted), 0o600, 0),
            self._control: FileState(control, 0o700, 0),
        }

    def _configuration(self, wanted: Floating) -> str:
        address = ipaddress.ip_address(wanted["address"])
        own, interface, prefix = _own_place(wanted)
        scripts = {
            f"port_{port}": f"{self._control} serves {port:04X} {GATEWAYS / name_of(self._owner, name)}/worker/stale"
            for name, port in sorted(wanted["ports"].items())
        }
        tracked = "".join(
            f'vrrp_script {name} {{\n    script "{script}"\n    interval 1\n    fall 2\n    weight {_WEIGHT}\n}}\n'
            for name, script in scripts.items()
        )
        peers = [str(ipaddress.ip_address(peer)) for peer in wanted["hosts"] if peer != own]
        unicast = f"    unicast_src_ip {own}\n    check_unicast_src\n{_block('unicast_peer', peers)}" if peers else ""
        return f"""\
# Written by npufleet.ascend, which overwrites any change.
global_defs {{
    script_user root
    enable_script_security
}}
{tracked}vrrp_instance ascend {{
    state BACKUP
    interface {interface}
    virtual_router_id {int(address) % 255 + 1}
    priority {_PRIORITY}
    advert_int 1
{unicast}{_block("virtual_ipaddress", [f"{address}/{prefix}"])}{_block("track_script", list(scripts))}}}
"""


def _block(name: str, lines: list[str]) -> str:
    return f"    {name} {{\n" + "".join(f"        {line}\n" for line in lines) + "    }\n"


def _own_place(wanted: Floating) -> tuple[str, str, int]:
    """The address by which the other hosts know this host, and the floating address's interface and prefix."""
    found = re.findall(r"^\d+:\s+([^\s@]+)\S*\s+inet6?\s+(\S+/\d+)", run(["ip", "-o", "addr", "show"]).stdout, re.M)
    places = [(ipaddress.ip_interface(address), interface) for interface, address in found]
    for own, interface in places:
        if str(own.ip) in wanted["hosts"] and ipaddress.ip_address(wanted["address"]) in own.network:
            return str(own.ip), interface, own.network.prefixlen
    raise HostError(f"{wanted['address']} is not in the subnet of the host's address, or the host lacks that address")
