"""Parses the days between which usage.yml sums."""

from __future__ import annotations

import calendar
import contextlib
import re
import unicodedata
from datetime import date
from typing import Any

from .._words import shown
from . import values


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
            first, last = (int(found[3]),) * 2 if found[3] else (1, calendar.monthrange(year, month)[1])
            return date(year, month, first), date(year, month, last)
    raise values.BadValue(f"is {shown(value)}", "give a day such as 2027-01-31, or a month such as 2027-01")
