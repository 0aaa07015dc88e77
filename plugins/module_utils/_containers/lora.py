"""Loads and unloads the LoRA adapters of an engine that runs."""

from __future__ import annotations

import contextlib
import http.client
import json
import re
import time
from typing import cast

from .._formats import ProbeSpec, Spec, VerifySpec
from .._host.changes import Changes
from .._host.commands import HostError
from .._host.files import locked, read_text
from .._messages import OrderResult, order_result
from . import probing
from .generations import TOKEN
from .member import LocalMember

_CALL_SECONDS = 300
_LIST_SECONDS = 20


def served(member: LocalMember) -> dict[str, str] | None:
    """The adapters that we gave the engine and that it lists. None if it has no server, or does not say."""
    given, probes = member.generation.adapters(), member.spec()["probes"]
    try:
        listings = [_listed(member.client(probe)) for probe in probes] if given else []
    except HostError:
        return None
    return {name: path for name, path in given.items() if all(name in names for names in listings)} if probes else None


def probes_for(spec: Spec) -> list[ProbeSpec]:
    return [{**probe, "model": name} for probe in spec["probes"] for name in spec["adapters"]]


def adapt(
    member: LocalMember, wanted: dict[str, str], verify: VerifySpec, deadline: float, changes: Changes
) -> OrderResult:
    """Loading an adapter can take minutes, so a worker does it, and the order waits until that has finished."""
    from .._load import worker

    def work(tell: worker.Tell) -> bool:
        with locked(member.generation.directory):  # The worker of a killed run may still be loading.
            return bring_in_line(member, wanted, verify)

    if member.check_mode:
        changed = bring_in_line(member, wanted, verify)
    else:
        # Each adapter of each server may be unloaded, loaded and asked, and after a failure be restored.
        calls = 5 * (len(wanted) + len(member.generation.adapters()) + 1) * (len(member.spec()["probes"]) + 1)
        job = worker.WorkerJob(["adapt", wanted], work, calls * _CALL_SECONDS)
        news = worker.follow(member, member.container(), job, deadline)
        if news.is_over and news.result is None:
            return order_result("failed", news.detail)
        # A result that a killed run did not fetch may be out of date.
        if not news.is_over or member.generation.adapters() != wanted:
            return order_result("waiting", "it is loading adapters")
        changed = news.result
    if changed:
        changes.note(f"{member.name}: new adapters (generation {member.generation_id})")
    return order_result("done")


def bring_in_line(member: LocalMember, wanted: dict[str, str], verify: VerifySpec) -> bool:
    """Makes the engine serve exactly the wanted adapters, and returns whether that changed anything."""
    changed = False
    given = member.generation.adapters()
    for probe in member.spec()["probes"]:
        client = member.client(probe).with_token(read_text(member.generation.directory / TOKEN))
        listed = _listed(client)
        stale = [name for name, path in given.items() if name in listed and wanted.get(name) != path]
        missing = [name for name in wanted if name not in listed or name in stale]
        changed = changed or bool(stale or missing)
        if not member.check_mode:
            for name in stale:
                _call(client, "unload", {"lora_name": name})
            for name in missing:
                try:
                    _load(member, client, name, wanted[name], verify)
                except HostError:
                    _restore(member, client, {name: given[name] for name in stale}, verify)
                    raise
    if not member.check_mode:
        member.generation.note_adapters(wanted)
    return changed


def _restore(member: LocalMember, client: probing.Client, unloaded: dict[str, str], verify: VerifySpec) -> None:
    for name in unloaded.keys() - _listed(client):
        with contextlib.suppress(HostError):  # The first failure is the one to report.
            _load(member, client, name, unloaded[name], verify)


def _load(member: LocalMember, client: probing.Client, name: str, path: str, verify: VerifySpec) -> None:
    _call(client, "load", {"lora_name": name, "lora_path": path})
    # At once, so that it can be unloaded even if this run gets no further.
    member.generation.note_adapters({**member.generation.adapters(), name: path})
    verdict = probing.ask(
        member.client(cast(ProbeSpec, {**client.probe, "model": name})), {**verify, "expect": None}, _CALL_SECONDS
    )
    if verdict.state not in (probing.SERVING, probing.BUSY):
        _call(client, "unload", {"lora_name": name})
        raise HostError(
            f"the adapter {name} was loaded, and failed its request: {member.generation.masked(verdict.detail)[:400]}"
        )


def _call(client: probing.Client, action: str, body: dict[str, str]) -> None:
    """An engine may answer 200 to a failure, so the body decides."""
    calls, deadline = client.probe["adapter_calls"], time.monotonic() + _CALL_SECONDS
    while True:
        status, reply = _request(client, calls[f"{action}_url"], body, _CALL_SECONDS)
        if not (calls["again"] and re.search(calls["again"], reply)) or time.monotonic() > deadline:
            break
        time.sleep(1)
    if status != 200 or not re.search(calls["done"], reply):
        raise HostError(f"cannot {action} the adapter {body['lora_name']}: {status} {reply[:400]}")


def _listed(client: probing.Client) -> set[str]:
    url = f"{client.probe['url']}/v1/models"
    status, reply = _request(client, url, None, _LIST_SECONDS)
    try:
        return {model["id"] for model in json.loads(reply)["data"]}
    except (ValueError, LookupError, TypeError):
        raise HostError(f"{url} answers {status}, with no list of models") from None


def _request(client: probing.Client, url: str, body: object, timeout: float) -> tuple[int, str]:
    try:
        return client.request(url, body, timeout)
    except (OSError, http.client.HTTPException) as error:
        raise HostError(f"{url}: {error}") from error
