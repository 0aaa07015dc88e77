"""The directory in which a gateway's workers keep their counts, and the sums of usage in it.

worker/
    usage.DAY.SLOT  one worker's requests and tokens of that day, as lines of NUMBER KIND TEAM MODEL
    spent.SLOT      its tokens by day and month, for the budgets
    synced/         a copy of both, a few seconds older, that outlasts a power cut
    former-hosts    the gateway hosts that have left the inventory, as lines of DAY ADDRESS
    responses/      which replica holds each response of the Responses API

ledger.lua explains the slots. The other files are the workers' own.
"""

from __future__ import annotations

import array
import contextlib
import fcntl
import os
import re
import shutil
import time
from collections import Counter
from pathlib import Path
from typing import Iterable
from urllib.parse import unquote

from .._host.files import FileState, read_text, write_file
from .haproxy import WORKER_ID, name_of
from .messages import UsageQuestions, UsageRow
from .rotation import CONFIG, peers_in

# Bills may be written long after a gateway is removed, so its counts wait here.
# The gateway takes them up again if it returns.
REMOVED = Path("/var/log/npufleet-ascend/usage")

_FORMER_HOSTS = "former-hosts"
_KINDS = ("requests", "input_tokens", "output_tokens")
_LINE = re.compile(rf"^(\d+) ({'|'.join(_KINDS)}) (\S*) (\S*)\n", re.MULTILINE)
# From linux/fs.h: the calls behind chattr, and its flags S and D.
_GET_FLAGS, _SET_FLAGS, _SYNC_FILES, _SYNC_NAMES = 0x80086601, 0x40086602, 0x8, 0x10000


def prepare(directory: Path, gateway_name: str) -> None:
    if not directory.exists() and (REMOVED / gateway_name).is_dir():
        shutil.move(str(REMOVED / gateway_name), str(directory))
        for parent, __, names in os.walk(directory):  # A move between file systems makes them root's.
            for path in (parent, *(os.path.join(parent, name) for name in names)):
                os.lchown(path, WORKER_ID, WORKER_ID)
    for place in (directory, directory / "synced", directory / "responses"):
        place.mkdir(mode=0o700, exist_ok=True)
        os.lchown(place, WORKER_ID, WORKER_ID)
    _write_through(directory / "synced")


def put_aside(directory: Path, gateway_name: str) -> None:
    """Keeps the counts of a gateway that is removed, if it has any."""
    if not any(directory.glob("usage.*")):
        return
    shutil.rmtree(directory / "responses", ignore_errors=True)
    for path in directory.glob("*.socket*"):
        path.unlink()
    REMOVED.mkdir(mode=0o700, parents=True, exist_ok=True)
    shutil.move(str(directory), str(REMOVED / gateway_name))


def note_former_hosts(directory: Path, addresses: Iterable[str]) -> None:
    """Their counts stay with them, so usage.yml must be able to say that the sums lack those counts."""
    lines = "".join(f"{time.strftime('%Y-%m-%d', time.gmtime())} {address}\n" for address in sorted(addresses))
    if lines:
        write_file(directory / _FORMER_HOSTS, FileState(read_text(directory / _FORMER_HOSTS) + lines, 0o600, 0))


def hosts_known_since(gateways: Path, questions: UsageQuestions) -> list[str]:
    """The addresses of the gateway hosts that this host knows now, and of those that have left since the first day."""
    addresses = set()
    for directory in _directories(gateways, questions["owner"]):
        addresses.update(peers_in(read_text(directory.parent / "conf" / CONFIG)))
        left = re.findall(r"^(\S+) (\S+)$", read_text(directory / _FORMER_HOSTS), re.MULTILINE)
        addresses.update(address for day, address in left if day >= questions["since"])
    return sorted(addresses)


def usage_of(gateways: Path, questions: UsageQuestions) -> list[UsageRow]:
    directories = _directories(gateways, questions["owner"])
    return [row for directory in directories for row in usage_in(directory, questions["since"], questions["until"])]


def usage_in(directory: Path, since: str, until: str) -> list[UsageRow]:
    """Sums the workers' files of these days, both included."""
    names = {path.name for place in (directory, directory / "synced") for path in place.glob("usage.*.*")}
    sums: dict[tuple[str, str, str], Counter[str]] = {}
    for name in names:
        __, day, slot = name.split(".", 2)
        if since <= day <= until and slot.isdecimal():
            for (kind, team, model), number in _latest(directory, name).items():
                sums.setdefault((day, team, model), Counter())[kind] += number
    return [
        (day, unquote(team), unquote(model), own["requests"], own["input_tokens"], own["output_tokens"])
        for (day, team, model), own in sums.items()
    ]


def _directories(gateways: Path, owner: str) -> list[Path]:
    """Of all the owner's gateways in that directory, and of those that were removed."""
    pattern = name_of(owner, "*")
    return [*gateways.glob(f"{pattern}/worker"), *REMOVED.glob(pattern)]


def _latest(directory: Path, name: str) -> dict[tuple[str, str, str], int]:
    """A power cut may leave either copy behind the other, or empty. Counts only grow, so the larger is the later."""
    numbers: dict[tuple[str, str, str], int] = {}
    for text in dict.fromkeys([read_text(directory / name), read_text(directory / "synced" / name)]):
        for number, kind, team, model in _LINE.findall(text):
            numbers[kind, team, model] = max(int(number), numbers.get((kind, team, model), 0))
    return numbers


def _write_through(directory: Path) -> None:
    """Lua has no fsync, so the directory's files are marked to be written at once. ext4, XFS and Btrfs can do that."""
    descriptor, flags = os.open(directory, os.O_RDONLY | os.O_NOFOLLOW), array.array("i", [0])
    try:
        for flag in (_SYNC_FILES, _SYNC_NAMES):
            with contextlib.suppress(OSError):  # XFS has only the first, which covers names too.
                fcntl.ioctl(descriptor, _GET_FLAGS, flags)
                fcntl.ioctl(descriptor, _SET_FLAGS, array.array("i", [flags[0] | flag]))
    finally:
        os.close(descriptor)
