"""Resolves the `hosts` of a service. Unlike in Ansible's own matching, a term that matches nothing is an error."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .._words import listed, natural_order, nearest, shown
from . import expressions
from .addresses import as_address
from .limits import LONGEST_PATTERN
from .values import BadValue, label, tidy

FLEET_GROUP = "ascend"

# The search for a near name goes through the whole fleet, so only the first mistakes get a suggestion.
_MOST_SUGGESTIONS = 20


@dataclass(frozen=True)
class HostChoice:
    names: tuple[str, ...]
    # Set when the operator gave one inner list for each replica.
    groups: tuple[tuple[str, ...], ...] = ()


class Patterns:
    def __init__(self, groups: Mapping[str, Sequence[str]]) -> None:
        self._groups = groups
        self._hosts = {host for members in groups.values() for host in members}
        self._fleet = set(groups.get(FLEET_GROUP, ()))
        self._matches: dict[str, tuple[str, ...]] = {}
        self._hints_left = _MOST_SUGGESTIONS

    def choose(self, value: Any) -> HostChoice:
        """Parses `hosts`: a pattern, a list of patterns, or a list of such lists."""
        if not isinstance(value, list):
            choice = HostChoice(self.match(value))
        elif any(isinstance(entry, list) for entry in value):
            groups = _each_once(self._in_order(entry if isinstance(entry, list) else [entry]) for entry in value)
            choice = HostChoice(tuple(host for group in groups for host in group), groups)
        else:
            choice = HostChoice(self._in_order(value))
        outside = [host for host in choice.names if host not in self._fleet]
        if outside:
            fix = f"add them to the group {FLEET_GROUP}, or leave them out"
            raise BadValue(f"includes {listed(outside)}, outside the group {FLEET_GROUP}", fix, "hosts.outside_fleet")
        return choice

    def match(self, value: Any) -> tuple[str, ...]:
        """Returns a pattern's hosts in natural order. As in Ansible, & and ! apply after all plain terms."""
        pattern = tidy(label(value))
        if pattern not in self._matches:
            self._matches[pattern] = self._match(pattern)
        return self._matches[pattern]

    def _match(self, pattern: str) -> tuple[str, ...]:
        terms = dict.fromkeys(self._terms(pattern))
        plain = [term for term in terms if term[0] not in "&!"] or [FLEET_GROUP]
        hosts = {host for term in plain for host in self._term(term)}
        for term in terms:
            if term[0] == "&":
                hosts &= set(self._term(term[1:]))
            elif term[0] == "!":
                hosts -= set(self._term(term[1:]))
        if not hosts or not terms:
            raise BadValue(f"{shown(pattern)} leaves no host", "check its & and ! terms", "hosts.no_match")
        return tuple(sorted(hosts, key=natural_order))

    def _in_order(self, entries: list[Any]) -> tuple[str, ...]:
        if not entries:
            raise BadValue("holds an empty list", "name at least one host", "hosts.no_match")
        if any(isinstance(entry, str) and entry.startswith(("!", "&")) for entry in entries):
            return self.match(",".join(map(label, entries)))
        return tuple(host for hosts in _each_once(map(self.match, entries)) for host in hosts)

    def _terms(self, pattern: str) -> list[str]:
        """Splits a pattern at its commas. Without any, it is split at colons outside brackets and addresses."""
        if "," in pattern or pattern in self._hosts or as_address(pattern.lstrip("!&")):
            return [term.strip() for term in pattern.split(",") if term.strip()]
        return re.findall(r"(?:\[[^\][]*\]|[^\s:])+", pattern)

    def _term(self, term: str) -> list[str]:
        """Returns the hosts of one term, which may end with a subscript such as [0] or [2:5]."""
        subscript = re.fullmatch(r"([^~].*)\[(-?[0-9]{1,9})(?:([:-])([0-9]{0,9}))?\]", term)
        hosts = self._named(subscript[1] if subscript else term)
        if subscript:
            first = int(subscript[2])
            last = int(subscript[4] or -1) if subscript[3] else first
            hosts = sorted(set(hosts), key=natural_order)[first : (last + 1) or None]
        if not hosts:
            self._hints_left -= 1
            close = self._hints_left >= 0 and nearest(term, (self._hosts | set(self._groups)) - {term})
            fix = f"did you mean {close}?" if close else "name a host or a group that has hosts"
            raise BadValue(f"has the term {shown(term)}, which matches no host", fix, "hosts.no_match")
        return hosts

    def _named(self, term: str) -> list[str]:
        if term in self._groups or term in self._hosts:
            return list(self._groups.get(term, [term]))
        if not re.search(r"^~|[*?[]", term):
            return []
        if len(term) > LONGEST_PATTERN:
            raise BadValue(f"has a term of {len(term)} characters", "write a list of hosts", "value.range")
        try:
            fits = re.compile(term[1:] if term.startswith("~") else fnmatch.translate(term)).match
        except (re.error, OverflowError, RecursionError) as error:
            raise BadValue(f"has the term {shown(term)}", f"mend the regular expression: {error}") from None
        names = (*self._groups, *self._hosts)
        found = expressions.names_matching(term, names) if term.startswith("~") else set(filter(fits, names))
        in_groups = [host for group, members in self._groups.items() if group in found for host in members]
        return [*in_groups, *(host for host in self._hosts if host in found)]


def _each_once(groups: Iterable[tuple[str, ...]]) -> tuple[tuple[str, ...], ...]:
    result, seen = [], set[str]()
    for group in groups:
        if repeated := [host for host in group if host in seen]:
            raise BadValue(f"names {repeated[0]} twice", "name each host once", "hosts.duplicate")
        seen.update(group)
        result.append(group)
    return tuple(result)
