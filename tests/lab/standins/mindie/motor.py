"""What the controller and the coordinator share: how they start, and how they call others."""

from __future__ import annotations

import json
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPException, HTTPResponse
from typing import Any

from .. import cann
from ..failure import StartFailure
from . import process
from .install import LAYOUTS

CALL_FAILURES = (OSError, HTTPException, ValueError)


def run(layout_name: str | None, serve: Callable[[], None]) -> int:
    """The wheel's wrappers find the libraries by themselves, and pass no layout."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    try:
        if layout_name:
            cann.require_library("libboundscheck.so", f"{LAYOUTS[layout_name].motor}/lib")
        serve()
    except StartFailure as failure:
        process.error(f"{failure}\nInitialize failed.")
    return 255


@contextmanager
def call(
    address: str, port: int | str, path: str, body: bytes | None, headers: dict[str, str], seconds: float | None
) -> Iterator[HTTPResponse]:
    with closing(HTTPConnection(address, int(port), timeout=seconds)) as connection:
        connection.request("GET" if body is None else "POST", path, body, headers)
        yield connection.getresponse()


def exchange(address: str, port: int | str, path: str, content: object = None) -> Any:
    """The answer's JSON. None unless the answer was a 200."""
    try:
        with call(address, port, path, None if content is None else json.dumps(content).encode(), {}, 2) as response:
            return json.load(response) if response.status == 200 else None
    except CALL_FAILURES:
        return None
