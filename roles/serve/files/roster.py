"""Keeps a router's list of backends to the replicas that serve, as their launchers tell."""

from __future__ import annotations

import http.client
import itertools
import json
import re
import time
from typing import Any, NoReturn
from urllib.parse import quote

import probe as probes
from journal import say

_ROUND_SECONDS = 0.5
_CALL_SECONDS = 30
# A call may be repeated, so a refusal such as "already there" is a success. Only a server error is a failure.
_SERVER_ERROR = 500


def follow(router: probes.Client, backend: dict[str, Any]) -> NoReturn:
    aliases = itertools.cycle(backend["aliases"])
    alias, is_listed = next(aliases), None
    while True:
        serves = _serves(backend)
        is_due = serves != is_listed or (serves and backend["repeats_join"])
        calls = backend["join" if serves else "leave"]
        if is_due and all(_call(router, call, alias) for call in calls) and serves != is_listed:
            is_listed = serves
            if not serves:  # The router may refuse the name that it has just removed.
                alias = next(aliases)
            say(f"{backend['name']} is {'in' if serves else 'out of'} rotation")
        time.sleep(_ROUND_SECONDS)


def _serves(backend: dict[str, Any]) -> bool:
    try:
        return probes.launcher_state(*backend["launcher"]).get("state") == probes.SERVING
    except OSError:
        return False


def _call(router: probes.Client, call: dict[str, Any], alias: str) -> bool:
    body = json.loads(json.dumps(call["body"]).replace("{alias}", alias))
    try:
        url = call["url"]
        if call["lookup"]:
            status, listing = router.request(call["lookup"][0], None, _CALL_SECONDS)
            found = re.search(call["lookup"][1], listing)
            if not found:  # The router does not list the replica.
                return status < _SERVER_ERROR
            url = url.replace("{id}", quote(found.group(1), safe=""))
        return router.request(url, body, _CALL_SECONDS, call["method"])[0] < _SERVER_ERROR
    except (OSError, http.client.HTTPException):
        return False
