"""Keeps other callers from the replicas behind a gateway, with the host's own packet filter.

/var/lib/npufleet-ascend/.closed/
    ports.json  by OWNER.SERVICE, its ports and who may call them
    filter      a script that loads the rules (start), or tells whether they are loaded (check)

The rules have a table or a chain of their own, and only ever refuse. So firewalld and Docker keep theirs, and a packet
that we let pass is still theirs to judge.
"""

from __future__ import annotations

import contextlib
import ipaddress
import json
import shutil
from pathlib import Path
from typing import Dict, Iterable, Iterator, Mapping, Set, cast
from urllib.parse import urlsplit

from .._containers import boot
from .._containers.generations import ROOT, remove_root_if_empty
from .._containers.runtime import all_containers, default_runtime
from .._formats import newer_format
from .._host.changes import Changes
from .._host.commands import HostError, find_program, run
from .._host.files import FileState, file_state, read_json, read_text, write_file
from .messages import ClosedPorts, Closing

FORMAT = 1
DIRECTORY = ROOT / ".closed"

_STORED, _SCRIPT = DIRECTORY / "ports.json", DIRECTORY / "filter"
# The boot script calls it as it would a runtime: SCRIPT start NAME.
_AT_BOOT = "closed-ports"
_TABLE, _CHAIN = "inet npufleet_ascend", "NPUFLEET-ASCEND"
_START = "#!/bin/sh\n# Written by npufleet.ascend, which overwrites any change.\nset -e\n"


def observe(owner: str) -> ClosedPorts:
    stored = _read()
    is_loaded = _is_loaded(stored)
    services = {name.partition(".")[2]: own for name, own in stored.items() if name.partition(".")[0] == owner}
    return {"services": services, "is_loaded": is_loaded}


def newer_formats() -> list[str | None]:
    return [newer_format(_STORED, read_json(_STORED).get("format"), FORMAT)]


def close(owner: str, wanted: Mapping[str, Closing | None], changes: Changes) -> None:
    """None opens a service's ports."""
    stored = {**_read(), **{f"{owner}.{service}": closing for service, closing in wanted.items()}}
    _apply({name: own for name, own in stored.items() if own and own["ports"]}, changes)


def settle(owner: str, services: Iterable[str], runtime: str | None, changes: Changes) -> None:
    """After a rollout: opens the ports that no container of these services has any more, and keeps the rest."""
    stored, in_use = observe(owner)["services"], cast(Dict[str, Set[int]], {name: set() for name in services})
    for container in all_containers(runtime or default_runtime()):
        identity = container["identity"]
        if identity and identity["owner"] == owner and identity["service"] in in_use:
            in_use[identity["service"]].update(
                identity["ports"], (urlsplit(u).port or 0 for u in identity["endpoints"])
            )
    settled: dict[str, Closing | None] = {
        service: {**own, "ports": [port for port in own["ports"] if port in in_use[service]], "is_settled": True}
        for service, own in stored.items()
        if service in in_use
    }
    close(owner, settled, changes)


def _read() -> dict[str, Closing]:
    """A damaged file counts as empty, so the next deploy writes it again."""
    stored = cast(Dict[str, Closing], read_json(_STORED).get("services", {}))
    with contextlib.suppress(AttributeError, LookupError, TypeError, ValueError):
        _nft_script("nft", stored)
        return stored
    return {}


def _is_loaded(closings: Mapping[str, Closing]) -> bool:
    if not closings:  # Rules outlive a directory that somebody has deleted.
        return not DIRECTORY.exists() and not _has_table() and not _has_chain()
    with contextlib.suppress(HostError):
        is_written = file_state(_SCRIPT) == _script(closings) and not boot.damaged_files(_AT_BOOT, str(_SCRIPT))
        return is_written and run([str(_SCRIPT), "check"]).status == 0
    return False


def _apply(closings: dict[str, Closing], changes: Changes) -> None:
    before = _read()
    if closings == before and _is_loaded(closings):
        return
    script = _script(closings) if closings else None
    changes.compare("closed ports", _described(before), _described(closings))
    if changes.check_mode:
        return
    if script:
        _load(script)
        text = json.dumps({"format": FORMAT, "services": closings}, indent=1, sort_keys=True)
        write_file(_STORED, FileState(text, 0o600, 0))
        boot.want(_AT_BOOT, str(_SCRIPT))
    else:
        _unload()
        boot.unwant(_AT_BOOT)
        shutil.rmtree(DIRECTORY, ignore_errors=True)
        remove_root_if_empty()


def _load(script: FileState) -> None:
    """Each program takes all rules in one step or none, so a refusal leaves those from before."""
    ROOT.mkdir(mode=0o700, exist_ok=True)
    DIRECTORY.mkdir(mode=0o700, exist_ok=True)
    following = DIRECTORY / "next"
    write_file(following, script)
    loaded = run([str(following), "start"])
    if loaded.status:
        following.unlink()
        with contextlib.suppress(OSError):
            DIRECTORY.rmdir()
        raise HostError(f"the packet filter refuses the rules: {loaded.text}")
    following.replace(_SCRIPT)


def _has_table() -> bool:
    return run(["nft", "list", "table", *_TABLE.split()]).status == 0


def _has_chain() -> bool:
    """Asking iptables would load its modules on a host that does not use it."""
    is_in_use = "filter" in read_text("/proc/net/ip_tables_names") or Path("/sys/module/nft_compat").exists()
    return is_in_use and run(["iptables", "-w", "-S", _CHAIN]).status == 0


def _unload() -> None:
    if _has_table():
        run(["nft", "delete", "table", *_TABLE.split()])
    for program in ("iptables", "ip6tables") if _has_chain() or _CHAIN in read_text(_SCRIPT) else ():
        for words in (("-D", "INPUT", "-j"), ("-F",), ("-X",)):
            run([program, "-w", *words, _CHAIN])


def _described(closings: Mapping[str, Closing]) -> str:
    return "".join(
        f"{name}: port {', '.join(map(str, own['ports']))} for {', '.join(own['fleet'] + own['others'])}\n"
        for name, own in sorted(closings.items())
    )


def _script(closings: Mapping[str, Closing]) -> FileState:
    """A host keeps the program that it began with, or the other's rules would stay behind."""
    has_iptables_rules = _CHAIN in read_text(_SCRIPT)
    nft, iptables = find_program("nft"), find_program("iptables")
    if nft and not (has_iptables_rules and iptables):
        return FileState(_nft_script(nft, closings), 0o700, 0)
    if iptables:
        return FileState(_iptables_script(Path(iptables).parent, closings), 0o700, 0)
    raise HostError("the host has neither nft nor iptables")


def _callers(closings: Mapping[str, Closing], version: int) -> Iterator[tuple[int, list[str]]]:
    """By port. While one service takes a port over from another, the callers of both may use it."""
    for port in sorted({int(port) for own in closings.values() for port in own["ports"]}):
        given = (caller for own in closings.values() if port in own["ports"] for caller in own["fleet"] + own["others"])
        networks = (network for network in map(ipaddress.ip_network, given) if network.version == version)
        yield port, [str(network) for network in ipaddress.collapse_addresses(networks)]  # type: ignore[type-var]


def _nft_script(nft: str, closings: Mapping[str, Closing]) -> str:
    rules = [
        f"tcp dport {port} {family} saddr {{ {', '.join(networks)} }} accept"
        for family, version in (("ip", 4), ("ip6", 6))
        for port, networks in _callers(closings, version)
        if networks
    ]
    rules += [f"tcp dport {port} reject with icmpx type admin-prohibited" for port, __ in _callers(closings, 4)]
    lines = "".join(f"        {rule}\n" for rule in rules)
    return f"""{_START}case "$1" in
check) {nft} list table {_TABLE} | grep -q reject ;;
start) {nft} -f - <<'RULES'
table {_TABLE}
delete table {_TABLE}
table {_TABLE} {{
    chain input {{
        type filter hook input priority -10;
        iifname "lo" accept
{lines}    }}
}}
RULES
esac
"""


def _iptables_script(programs: Path, closings: Mapping[str, Closing]) -> str:
    families = [("iptables", 4, "icmp-admin-prohibited"), ("ip6tables", 6, "icmp6-adm-prohibited")]
    check, start = "", ""
    for name, version, refusal in families if Path("/proc/net/if_inet6").exists() else families[:1]:
        program, rules = programs / name, f"-A {_CHAIN} -i lo -j RETURN\n"
        for port, networks in _callers(closings, version):
            rules += "".join(f"-A {_CHAIN} -p tcp --dport {port} -s {network} -j RETURN\n" for network in networks)
            rules += f"-A {_CHAIN} -p tcp --dport {port} -j REJECT --reject-with {refusal}\n"
        jump = f"INPUT -j {_CHAIN}"
        check += f"{program} -w -C {jump}\n{program} -w -S {_CHAIN} | grep -q REJECT\n"
        start += f"{program}-restore --noflush <<'RULES'\n*filter\n:{_CHAIN} - [0:0]\n{rules}COMMIT\nRULES\n"
        start += f"{program} -w -C {jump} 2>/dev/null || {program} -w -I {jump}\n"
    return f'{_START}case "$1" in\ncheck)\n{check};;\nstart)\n{start};;\nesac\n'
