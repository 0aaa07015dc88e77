"""The orders that the controller gives a host while it copies weights, and the results that come back."""

from __future__ import annotations

from typing import TYPE_CHECKING, Dict, Tuple

from .._typing import TypedDict

if TYPE_CHECKING:
    from typing import Literal

    Step = Literal["list", "read_marker", "examine", "receive", "send", "wait", "push", "clean_up"]
    ProblemKind = Literal["host", "link", "space", "checksum", "foreign", "in use"]

# By a file's relative path, its size and SHA-256.
Manifest = Dict[str, Tuple[int, str]]
# A file's relative path, an offset and a length.
Range = Tuple[str, int, int]


class Order(TypedDict, total=False):
    """One step for a host to take in `directory`. Each step reads only the keys that it needs."""

    step: Step
    run: str
    # Names the round and the receiver, so that a sender cannot reach the wrong one.
    transfer: str
    directory: str
    manifest: Manifest
    # The files to transfer.
    wanted: list[str]
    # Those of them that the sender has as the operator edited them, and that are to arrive so.
    edits: Manifest
    exclude: list[str]
    # What the marker is to record.
    source: str
    commit: str | None
    # The container's user, who is to own config.json.
    uid: int | None
    # HOST:DIRECTORY, which tells apart the hosts that share storage.
    claimant: str
    may_write: bool
    verify_all: bool
    # Whether replicas may be running from the directory. Its version must then stay.
    is_in_use: bool
    # Whether the operator's edits of config.json and the like stay.
    keeps_edits: bool
    # Where the receiver listens.
    address: str
    port: int
    timeout: int
    cancel: bool
    # A file that the controller has uploaded, and the ranges that it holds.
    chunk: str
    ranges: list[Range]


class WeightsResult(TypedDict, total=False):
    """What a step found or did. A step that failed has only `problem` and `kind`."""

    problem: str
    kind: ProblemKind
    # The step is to be repeated. `left` counts the bytes that are still to come.
    busy: bool
    left: int
    manifest: Manifest
    commit: str | None
    # The files that are absent or differ, and those of them that exist.
    wanted: list[str]
    differing: list[str]
    # The files that differ because the operator has edited them, and that stay as they are.
    edited: Manifest
    # The claimant that writes this directory, if it is another host.
    writer: str
    port: int
    sending: bool
    ranges: list[Range]
    done: bool
    changed: bool
    # Where the edited files were moved that the transfer replaced.
    kept: list[str]
    # After clean_up, the state of the copy.
    lacks: str | None
    source: str | None
