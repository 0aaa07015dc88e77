"""Parses single values in the forms that people, INI files, AWX surveys and templates give them."""

from __future__ import annotations

import calendar
import contextlib
import json
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from datetime import date
from typing import Any, TypeVar

from ...module_utils._weights.model_files import DEEPEST, is_too_deep
from .._words import shown, suggestion

_Value = TypeVar("_Value")
Parser = Callable[[Any], Any]
Version = tuple[int, int, int]
# A mapping as the operator wrote it, before its keys and values are checked.
RawMapping = dict[str, Any]
# The Ansible variables of one host.
Variables = Mapping[str, Any]

MOST_DEVICES = 64
HIGHEST_DEVICE_ID = MOST_DEVICES - 1
HIGHEST_PORT = 65535

_BOOLEANS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}
# What Unicode's normalisation leaves as it is. The last is also the byte order mark.
_TO_ASCII = str.maketrans(
    {"\N{IDEOGRAPHIC COMMA}": ",", "\N{EN DASH}": "-", "\N{EM DASH}": "-", "\N{ZERO WIDTH NO-BREAK SPACE}": ""}
)


class BadValue(Exception):
    """A value that a parser refuses. The message continues a sentence that starts with the key's name."""

    def __init__(self, message: str, fix: str, code: str = "value.invalid") -> None:
        super().__init__(message)
        self.message, self.fix, self.code = message, fix, code


def or_none(parser: Callable[[Any], _Value], value: Any) -> _Value | None:
    """Returns the parsed value, or None if the parser refuses it."""
    try:
        return parser(value)
    except BadValue:
        return None


def tidy(value: str) -> str:
    """Strips surrounding space, and turns full-width punctuation and digits into ASCII."""
    return unicodedata.normalize("NFKC", value).translate(_TO_ASCII).strip()


def literal(value: Any) -> str:
    """Parses text without changing it. A number or boolean is refused, since YAML may have altered it."""
    if isinstance(value, (bool, int, float)):
        raise BadValue("was read as a number or a boolean, which may have changed it", "quote it", "value.unquoted")
    if not isinstance(value, str):
        raise BadValue(f"is {shown(value)}, not text", "give one piece of text, in quotes")
    if re.search("[\0\ud800-\udfff]", value):
        raise BadValue("holds a NUL or a byte that is not UTF-8", "remove it")
    return value


def is_int(value: Any) -> bool:
    """To Python, true and false are integers too."""
    return isinstance(value, int) and not isinstance(value, bool)


def text(value: Any) -> str:
    result = literal(value).strip()
    if not result:
        raise BadValue("is empty", "give a value, or remove the key")
    return result


def label(value: Any) -> str:
    """Parses text, and also accepts a whole number as text."""
    return text(str(value) if is_int(value) else value)


def matching(pattern: str, what: str) -> Parser:
    def parse(value: Any) -> str:
        result = label(value)
        if not re.fullmatch(pattern, result, re.ASCII):
            raise BadValue(f"is {shown(result)}", f"use {what}")
        return result

    return parse


def integer(lowest: int = 1, highest: int = 2**31 - 1) -> Callable[[Any], int]:
    def parse(value: Any) -> int:
        digits = tidy(str(value)) if isinstance(value, (str, int, float)) else ""
        fix = f"use a whole number from {lowest} to {highest}"
        match = re.fullmatch(r"([+-]?[0-9]{1,18})(\.0*)?", digits)
        if not match:
            raise BadValue(f"is {shown(value)}", fix)
        if not lowest <= int(match[1]) <= highest:
            raise BadValue(f"is {match[1]}", fix, "value.range")
        return int(match[1])

    return parse


port = integer(1, HIGHEST_PORT)


def positive_number(highest: float = math.inf) -> Callable[[Any], float]:
    def parse(value: Any) -> float:
        fix = "use a number above 0" + (f" and at most {highest:g}" if highest < math.inf else "")
        try:
            number = float(tidy(str(value)))
        except ValueError:
            raise BadValue(f"is {shown(value)}", fix) from None
        if not (0 < number <= highest and math.isfinite(number)):
            raise BadValue(f"is {shown(value)}", fix, "value.range")
        return number

    return parse


def boolean(value: Any) -> bool:
    result = _BOOLEANS.get(tidy(str(value)).lower())
    if result is None:
        raise BadValue(f"is {shown(value)}", "use true or false")
    return result


def choice(options: Iterable[str]) -> Callable[[Any], str]:
    by_lower_case = {option.lower(): option for option in options}

    def parse(value: Any) -> str:
        word = tidy(str(value)).lower() if isinstance(value, (str, int)) else ""
        if word not in by_lower_case:
            raise BadValue(f"is {shown(value)}", suggestion(word, by_lower_case.values()))
        return by_lower_case[word]

    return parse


def mapping(value: Any) -> RawMapping:
    """Parses a mapping, or its JSON text, as command lines and `-e key=value` give it."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        try:
            value = json.loads(value)
            if is_too_deep(value):
                raise RecursionError
        except RecursionError:
            raise BadValue(f"is nested beyond the limit of {DEEPEST} levels", "flatten it", "value.range") from None
        except ValueError as error:
            fix = "put JSON in single quotes, with double quotes around its keys"
            raise BadValue(f"is not valid JSON: {error}", fix) from None
    if not isinstance(value, dict):
        raise BadValue("is not a mapping", "write it as `key: value` lines, or as {key: value}")
    return value


def items(value: Any) -> list[Any]:
    """Parses a list, or one text whose items are separated by commas or spaces."""
    if isinstance(value, dict):
        raise BadValue("is a mapping", "use a list, or a,b,c")
    result: list[Any] = []
    for entry in value if isinstance(value, list) else [value]:
        if isinstance(entry, str):
            unbracketed = re.sub(r"^\[(.*)\]$", r"\1", tidy(entry), flags=re.DOTALL)
            joined_ranges = "-".join(part.strip() for part in unbracketed.split("-"))
            result += [word.strip("'\"") for word in re.split(r"[,\s]+", joined_ranges) if word]
        else:
            result.append(entry)
    return result


def names(value: Any) -> list[str]:
    return [label(item) for item in items(value)]


def lines(value: Any) -> list[str]:
    entries = value if isinstance(value, list) else [value]
    if any(isinstance(entry, dict) for entry in entries):
        raise BadValue("holds a mapping", "give a list of texts, and quote any that has a colon and a space in it")
    return [literal(entry) for entry in entries]


def device_ids(value: Any) -> tuple[int, ...]:
    if isinstance(value, (int, str)) and re.fullmatch(r"[0-9]{1,9}", tidy(str(value))):
        number = int(tidy(str(value)))
        fix = f"write [{number}] for the device with id {number}"
        if number == 1:
            fix += ", or [0] for just the first"
        elif number > 1:
            fix += f", or 0-{number - 1} for the first {number}"
        raise BadValue(f"is the bare number {number}, which could be a count or an id", fix, "devices.ambiguous")
    ids = [number for item in items(value) for number in _id_range(item)]
    repeated = sorted(number for number, count in Counter(ids).items() if count > 1)
    if repeated:
        raise BadValue(f"names device {repeated[0]} twice", "name each device once", "devices.duplicate")
    if not ids:
        raise BadValue("names no device", "give ids such as 0-3, or remove the key")
    return tuple(sorted(ids))


def _id_range(item: Any) -> range:
    match = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", str(item))
    if not match or not int(match[1]) <= int(match[2] or match[1]) <= HIGHEST_DEVICE_ID:
        raise BadValue(f"holds {shown(item)}", f"use ids from 0 to {HIGHEST_DEVICE_ID}, such as 0-3 or 0,1,4,5")
    return range(int(match[1]), int(match[2] or match[1]) + 1)


def absolute_path(value: Any) -> str:
    path = text(value)
    parts = [part for part in path.split("/") if part not in ("", ".")]
    if not path.startswith("/") or ".." in parts:
        raise BadValue(f"is {shown(path)}", "give a full path on the hosts, without ..")
    if re.search(r'[:,"\x00-\x1f]', path):
        fix = "use a path without a colon, comma or double quote"
        raise BadValue(f"is {shown(path)}, which cannot be mounted", fix)
    return "/" + "/".join(parts)


def first_day(value: Any) -> date:
    return _days(value)[0]


def last_day(value: Any) -> date:
    return _days(value)[1]


def _days(value: Any) -> tuple[date, date]:
    """The first and last day of a day or a month. The year comes first, or 01/02 could be either of two days."""
    text = unicodedata.normalize("NFKC", str(value)).strip()
    separated = re.fullmatch(r"([0-9]{4})[-/]([0-9]{1,2})(?:[-/]([0-9]{1,2}))?", text)
    if found := separated or re.fullmatch("([0-9]{4})([0-9]{2})([0-9]{2})", text):
        year, month = int(found[1]), int(found[2])
        with contextlib.suppress(ValueError):
            if found[3]:
                day = date(year, month, int(found[3]))
                return day, day
            __, days_in_month = calendar.monthrange(year, month)
            return date(year, month, 1), date(year, month, days_in_month)
    raise BadValue(f"is {shown(value)}", "give a day such as 2027-01-31, or a month such as 2027-01")


def version(value: Any) -> Version:
    result = version_at_start(tidy(text(value)))
    if result is None:
        raise BadValue(f"is {shown(value)}", 'give a version such as "0.23.0" or "2.1.RC1"')
    return result


def version_at_start(word: str) -> Version | None:
    match = re.match(r"[vV]?([0-9]{1,4})\.([0-9]{1,4})(?:\.([0-9]{1,4}))?", word)
    return (int(match[1]), int(match[2]), int(match[3] or 0)) if match else None


def version_text(version: Version) -> str:
    return ".".join(map(str, version))
