"""Reads log lines as one text in which case, spaces, quotes, colours, prefixes and line breaks do not count."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import NamedTuple

# A pasted log shows the escape character in one of these ways, or has lost it.
_COLOUR = re.compile(r"(?:\x1b|\^\[|\\x1b|\\u001b|\\033|#033|\ufffd|\u241b)?\[[0-9;]{1,20}m|\x1b\[[0-9;]{0,20}[a-zA-Z]")
_LEVEL = r"(?:debug|info|event|warn(?:ing)?|error|critical|fatal)"
_PREFIX_PARTS = (
    r"\([^()]{0,60}pid[=:][^()]{1,60}\)",  # vLLM's and Ray's process
    r"\[(?!dt_|errno)[\w .:+,/#=-]{1,80}\](?: ?:)?",  # a rank, time, level or source file, but none of the message
    r"(?:\d{4}-)?\d\d-\d\d[t -]\d\d:\d\d:\d\d[\d.,:+z-]{0,20}",
    r"[a-z]{3} [ \d]\d \d\d:\d\d:\d\d \S{1,80} \S{1,80}:",  # the system's journal
    rf"{_LEVEL}(?= \d\d-\d\d | [\w.]{{1,60}}:\d+ --|:[\w.]{{1,80}}:|:  )",
    rf"- (?:[\w.]{{1,80}} - )?{_LEVEL} -",  # Python's logging
    r"[\w.]{1,60}\.py:\d{1,6}\]",
    r"[\w.-]{0,80} {0,40}\|",  # Docker Compose's, and our own
    r"(?:stdout|stderr) [fp] |>",
)
_PREFIX = re.compile(rf"(?:\s{{0,8}}(?:{'|'.join(_PREFIX_PARTS)})){{0,16}}", re.IGNORECASE)
_PROCESS = re.compile(r"pid=\d+|\[rank\d+\]")
_LEVELS = re.compile(rf"\b{_LEVEL}\b")
# A traceback quotes source code, which holds the words of errors.
_SOURCE_CODE = re.compile(r"\s*(?:raise [\w.]{1,80}\(|assert )")
_EXCEPTION = re.compile(r"\s*[\w.]{1,80}(?:error|exception):", re.IGNORECASE)
# No terminal is wider, so a log with longer lines was not wrapped.
_WIDEST_WINDOW = 250
_IGNORED = re.compile("[\\s'\"`\u2018\u2019\u201c\u201d]+")


class LogLine(NamedTuple):
    # Lines sort by these two. A line without a time comes last.
    time: str
    position: int
    host: str
    source: str
    # As it was logged, without colours.
    shown: str
    # What follows the prefix.
    message: str
    # True for a warning or a remark, which reports no failure.
    is_quiet: bool
    # The host, the source and the process id or rank.
    process: tuple[str, str, str]

    @property
    def is_exception(self) -> bool:
        return bool(_EXCEPTION.match(self.message))


def squeezed(text: str) -> str:
    return _IGNORED.sub("", text.lower())


class LogText:
    """The lines of each process follow each other in `text`, so a message that was wrapped is whole again."""

    def __init__(self, entries: Iterable[tuple[str, str, str, str]]) -> None:
        """Each entry is a time, a host, a source and a line."""
        processes: dict[tuple[str, ...], list[LogLine]] = {}
        for line in _read(entries):
            processes.setdefault(line.process, []).append(line)
        self.lines = [line for lines in processes.values() for line in lines]
        # No pattern matches a line break, so that keeps a match within one process.
        ends = {lines[-1].position for lines in processes.values()}
        parts = [squeezed(line.message) + "\n" * (line.position in ends) for line in self.lines]
        self.text = "".join(parts)
        self._starts = list(accumulate(map(len, parts), initial=0))

    def lines_of(self, match: re.Match[str]) -> range:
        """Returns the indexes of the lines that a match in `text` touches."""
        return range(bisect_right(self._starts, match.start()) - 1, bisect_right(self._starts, match.end() - 1))


def _read(entries: Iterable[tuple[str, str, str, str]]) -> Iterator[LogLine]:
    entries = list(entries)
    texts = [_split(text) for *__, text in entries]
    wrapped = _wrapped(texts)
    process, level = "", "error"
    for position, ((time, host, source, __), (prefix, message)) in enumerate(zip(entries, texts)):
        # A line that names no process belongs to the process of the line before.
        if named_process := _PROCESS.search(prefix.lower()):
            process = named_process[0]
        # The rest of a wrapped line keeps that line's level. Any other line without a level may report a failure.
        if named_levels := _LEVELS.findall(prefix.lower()):
            level = named_levels[-1]
        elif position not in wrapped:
            level = "error"
        if not _SOURCE_CODE.match(message):
            is_quiet = level not in ("error", "critical", "fatal")
            shown = prefix + message
            yield LogLine(time or "never", position, host, source, shown, message, is_quiet, (host, source, process))


def _split(text: str) -> tuple[str, str]:
    """Returns a line's prefix and its message, without colours."""
    shown = _COLOUR.sub("", text).strip()
    found = _PREFIX.match(shown)
    return (found[0], shown[found.end() :]) if found else ("", shown)


def _wrapped(texts: list[tuple[str, str]]) -> set[int]:
    """Finds the lines whose first word had no room on the line before.

    A single such line proves nothing, since the line after the longest line always looks so.
    """
    lengths = [len(prefix) + len(message) for prefix, message in texts]
    width = max(lengths, default=0)
    found = {
        index
        for index, ((prefix, message), before) in enumerate(zip(texts[1:], lengths), 1)
        if before + len(message.lstrip().partition(" ")[0]) >= width
        and not (_LEVELS.search(prefix.lower()) or _EXCEPTION.match(message))
    }
    return found if len(found) > 1 and width <= _WIDEST_WINDOW else set()
