"""The files that Prometheus needs."""

from __future__ import annotations

from typing import Any

from .situation import Situation


def files(situation: Situation) -> dict[str, Any]:
    return {}
