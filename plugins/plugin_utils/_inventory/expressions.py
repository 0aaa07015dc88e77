"""Runs the operator's regular expressions with a time limit, since even a short expression can take years."""

from __future__ import annotations

from functools import lru_cache

from ...module_utils._containers.probing import BadPattern, matching
from ...module_utils._findings import Findings
from .._words import shown
from .values import BadValue

_SECONDS = 1
_TRIAL_ANSWER = "Hello and welcome I am a language model and I can answer questions 0123456789 How may I help you?"


def names_matching(term: str, names: tuple[str, ...]) -> set[str]:
    """Returns the names that match a term of `hosts` that starts with ~."""
    found = _outcome(term[1:], names, "match")
    if isinstance(found, BadPattern):
        raise BadValue(f"has the term {shown(term)}, which {found}", "use a simpler regular expression")
    return set(found)


def check_expect(pattern: str, findings: Findings, key: str = "verify.expect") -> None:
    """Tries a pattern that has repetitions. A slow pattern is only a warning: the real answer may match at once."""
    problem = _outcome(pattern, (_TRIAL_ANSWER,), "search") if set(pattern) & set("*+{") else None
    if isinstance(problem, BadPattern):
        message = f"on a trial answer, {key} {problem}"
        findings.warning("value.slow_pattern", message, "give only the words that the answer must hold")


@lru_cache(maxsize=1024)
def _outcome(pattern: str, texts: tuple[str, ...], method: str) -> list[str] | BadPattern:
    """A failure is remembered too, since many services may share a pattern."""
    try:
        return matching(pattern, texts, _SECONDS, method)
    except BadPattern as problem:
        return problem
