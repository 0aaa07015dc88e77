"""Findings: the one way in which every layer reports a problem."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Callable, Iterable, Iterator

ERROR = "error"
WARNING = "warning"


@dataclass(frozen=True)
class Finding:
    level: str
    code: str
    service: str | None
    hosts: tuple[str, ...]
    message: str
    fix: str

    def as_data(self) -> dict[str, Any]:
        return dict(vars(self), hosts=list(self.hosts))


@dataclass(frozen=True)
class Findings:
    """Collects findings. One that is reported for several hosts is kept once, with all of them."""

    ignored: frozenset[str] = frozenset()
    service: str | None = None
    hosts: tuple[str, ...] = ()
    _hosts_by_finding: dict[Finding, dict[str, None]] = field(default_factory=dict)

    def about(self, service: str | None = None, hosts: Iterable[str] = ()) -> Findings:
        """The same collection, with new findings attributed to this service and these hosts."""
        return replace(self, service=service or self.service, hosts=tuple(hosts) or self.hosts)

    def apart(self) -> Findings:
        """An empty collection like this one, for `gather`."""
        return replace(self, _hosts_by_finding={})

    def copy(self, but: Callable[[Finding], bool] = lambda finding: False) -> Findings:
        """A collection that has the same findings now, and goes its own way."""
        kept = {finding: dict(hosts) for finding, hosts in self._hosts_by_finding.items() if not but(finding)}
        return replace(self, _hosts_by_finding=kept)

    def gather(self, parts: dict[str, Findings]) -> None:
        """A finding that not all of the parts have starts with the name of its own."""
        for name, part in parts.items():
            for finding, hosts in part._hosts_by_finding.items():
                if not all(finding in other._hosts_by_finding for other in parts.values()):
                    finding = replace(finding, message=f"{name}: {finding.message}")
                self._hosts_by_finding.setdefault(finding, {}).update(hosts)

    def warning(self, code: str, message: str, fix: str) -> None:
        self._add(WARNING, code, message, fix)

    def error(self, code: str, message: str, fix: str) -> None:
        """Something that makes the engine fail, as far as we know; the operator may overrule it."""
        self._add(WARNING if code in self.ignored else ERROR, code, message, fix)

    def refuse(self, code: str, message: str, fix: str) -> None:
        """An error that cannot be ignored, because no plan follows from it or a safety rule forbids going on."""
        if code in self.ignored:
            fix += " (ascend_ignore_findings cannot lower this error)"
        self._add(ERROR, code, message, fix)

    def errors(self) -> list[Finding]:
        return [finding for finding in self if finding.level == ERROR]

    def __iter__(self) -> Iterator[Finding]:
        return (replace(finding, hosts=tuple(hosts)) for finding, hosts in self._hosts_by_finding.items())

    def _add(self, level: str, code: str, message: str, fix: str) -> None:
        finding = Finding(level, code, self.service, (), message, fix)
        self._hosts_by_finding.setdefault(finding, {}).update(dict.fromkeys(self.hosts))


def describe_errors(findings: Findings) -> str:
    """One line for plugins that can only fail with a message."""
    errors = ((f"{', '.join(error.hosts)}: " if error.hosts else "", error) for error in findings.errors())
    return "; ".join(f"{where}{error.message} ({error.fix})" for where, error in errors)
