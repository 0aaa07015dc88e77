"""Rules as rows. A row names the releases that it holds for, a condition, a message, a fix and its source."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Generic, NamedTuple, TypeVar, Union

from ...module_utils._findings import ERROR, WARNING, Findings
from .._inventory.service import Service
from .._inventory.values import Version
from .._planner.layout import Layout

_NUMBER = r"(\d+(?:\.\d+){1,2})"
_RELEASES = re.compile(rf"all|{_NUMBER}|from {_NUMBER}|up to {_NUMBER}|{_NUMBER} to {_NUMBER}")


class JudgedMember:
    """What a rule judges: one member of a replica, as one release of its engine would run it."""

    def __init__(self, layout: Layout, service: Service, version: Version | None = None) -> None:
        """`version` is the service's own unless it is given."""
        self.layout = layout
        self.service = service
        self.version = version or service.version
        self.options = service.options
        self.model = layout.model
        self.hardware = layout.leader.hardware
        self.tp = layout.sizes["tp"]
        self.dp = layout.sizes["dp"]
        self.pp = layout.sizes["pp"]
        self.cp = layout.sizes["cp"]
        self.ep = bool(layout.sizes["ep"])

    def within(self, releases: str) -> bool:
        """Whether the release is among those of a text such as `0.26 to 0.30`. There 0.30 includes 0.30.1."""
        first, last = _bounds(releases)
        return first <= self.version[: len(first)] and self.version[: len(last)] <= last

    @property
    def model_type(self) -> str:
        return str(self.model.config.get("model_type") or "")

    def is_type(self, pattern: str) -> bool:
        """Whether the model_type of config.json matches a regular expression."""
        return bool(re.fullmatch(pattern, self.model_type))

    def is_named(self, pattern: str) -> bool:
        """Whether a regular expression is found in the name of the model's directory."""
        return bool(re.search(pattern, self.service.model.rpartition("/")[2], re.IGNORECASE))

    def may_have_variable(self, name: str) -> bool:
        """Whether a variable may be set at all. Any mention in a script counts, since its effect is not known."""
        service = self.service
        return name in service.env or name in " ".join([service.setup, *service.container.extra_args])

    @property
    def super_pods(self) -> list[str]:
        """The A3 super pods that the replica's hosts are known to be in."""
        return sorted({slot.host.super_pod_id for slot in self.layout.slots if slot.host.super_pod_id is not None})


@cache
def _bounds(releases: str) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Returns the first and the last release. An open end is empty."""
    match = _RELEASES.fullmatch(releases)
    if match is None:
        raise ValueError(f"{releases!r} names no releases")
    only, since, until, first, last = (tuple(map(int, text.split("."))) if text else () for text in match.groups())
    return only or since or first, only or until or last


class BrokenRule(NamedTuple):
    """A rule that a member breaks."""

    code: str
    message: str
    fix: str
    level: str = ERROR


S = TypeVar("S", bound=JudgedMember)


@dataclass(frozen=True)
class Rule(Generic[S]):
    # One of: all, 0.25, from 0.26, up to 0.27, 0.26 to 0.30.
    releases: str
    when: Callable[[S], object]
    message: str | Callable[[S], str]
    fix: str | Callable[[S], str]
    # The vendor's file or page that the rule follows.
    source: str
    code: str
    level: str = ERROR

    def __call__(self, subject: S) -> Iterator[BrokenRule]:
        if subject.within(self.releases) and self.when(subject):
            message, fix = (text if isinstance(text, str) else text(subject) for text in (self.message, self.fix))
            yield BrokenRule(self.code, message, fix, self.level)


# A row, or a function for a rule that is too involved for a row.
Check = Union[Rule[S], Callable[[S], Iterable[BrokenRule]]]


def faults_of(subject: S, checks: Sequence[Check[S]]) -> list[BrokenRule]:
    return [fault for check in checks for fault in check(subject)]


def report(faults: Iterable[BrokenRule], findings: Findings) -> None:
    for code, message, fix, level in faults:
        (findings.error if level == ERROR else findings.warning)(code, message, fix)


def agreed(by_release: Mapping[Version, Sequence[BrokenRule]]) -> Iterator[BrokenRule]:
    """Merges the faults of the releases that an image may hold. A fault that only some of them have is a warning."""
    for (major, minor, __), faults in by_release.items():
        for fault in faults:
            if all(fault in others for others in by_release.values()):
                yield fault
            else:
                fix = f"{fault.fix}; or set engine_version, if the image holds another release"
                yield BrokenRule(fault.code, f"in {major}.{minor}, {fault.message}", fix, WARNING)
