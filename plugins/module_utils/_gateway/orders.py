"""Carries out one step of a run on the gateways of this host."""

from __future__ import annotations

import socket
import time
from typing import Any

from .._containers import probing
from .._host import locks, sockets
from .._host.commands import HostError, require_root
from .config import api_address
from .haproxy import Gateway, stored_states

_ADMISSION_SECONDS = 15


def inspect(order: dict[str, Any]) -> dict[str, Any]:
    require_root()
    gateways = {
        service: Gateway(order["owner"], service, check_mode=True).describe(image, order["runtime"])
        for service, image in order["images"].items()
    }
    return {"gateways": gateways, "listening_ports": sockets.listening_ports()}


def carry_out(owner: str, step: dict[str, Any], secrets: dict[str, Any], check_mode: bool) -> dict[str, Any]:
    diffs, warnings = [], []
    orders = {kind: step.get(kind, []) for kind in ("sync", "drain", "admit")}
    for service in sorted({order["service"] for kind in orders.values() for order in kind}):
        own = {kind: [order for order in found if order["service"] == service] for kind, found in orders.items()}
        with locks.alone():
            diffs.append(_update(Gateway(owner, service, check_mode), own, secrets.get(service), check_mode))
    if not check_mode:
        present = {state["service"] for state in stored_states(owner)}
        warnings += _wait_for_requests([order for order in orders["drain"] if order["service"] in present])
    if "retire" in step:
        for state in stored_states(owner):
            if not step["retire"]["only"] or state["service"] in step["retire"]["only"]:
                diff, notes = _retire(Gateway(owner, state["service"], check_mode), state, step["retire"])
                diffs.append(diff)
                warnings += notes
    return {"changed": any(diffs), "diff": [diff for diff in diffs if diff], "notes": warnings}


def _update(gateway: Gateway, orders: dict[str, list[Any]], secrets: Any, check_mode: bool) -> dict[str, str] | None:
    state = gateway.state or {"settings": None, "secrets": None, "replicas": {}}
    settings, replicas = state["settings"], dict(state["replicas"])
    for order in orders["sync"]:
        settings = order["settings"] or settings
        # A replica that was not seen whole stays as it is.
        seen = set(order["seen_hosts"])
        unseen = {key: entry for key, entry in replicas.items() if not seen.issuperset(entry["hosts"])}
        replicas = {**{entry["key"]: entry for entry in order["replicas"]}, **unseen}
    if settings is None:
        return None
    for order in orders["drain"]:
        replicas.pop(order["key"], None)
    for order in orders["admit"]:
        if not check_mode:
            _require_reachable(order)
        replicas[order["key"]] = order
    is_described = any(order["settings"] for order in orders["sync"])
    secrets = dict(secrets if is_described else state["secrets"])
    if any(server["url"].startswith("https:") for entry in replicas.values() for server in entry["servers"]):
        # Replicas that still ask for certificates keep getting the old ones.
        secrets["engine_tls"] = secrets.get("engine_tls") or (state["secrets"] or {}).get("engine_tls", [])
    return gateway.apply(settings, secrets, replicas)


def _require_reachable(replica: dict[str, Any]) -> None:
    """Or the next replica would be drained while the gateway has nothing in its place."""
    deadline = time.monotonic() + _ADMISSION_SECONDS
    for server in replica["servers"]:
        while True:
            try:
                socket.create_connection(api_address(server), 3).close()
                problem = probing.launcher_state(*server["launcher"])["state"]
            except OSError as error:
                problem = str(error)
            if problem == probing.SERVING:
                break
            if time.monotonic() > deadline:
                raise HostError(
                    f"the gateway cannot use {server['url']} and its launcher's port {server['launcher'][1]}: {problem}"
                )
            time.sleep(0.5)


def _wait_for_requests(drains: list[dict[str, Any]]) -> list[str]:
    """Each request has a connection of its own. The kernel also counts those of workers from before a reload."""
    began, cut = time.monotonic(), []
    while drains:
        connected = sockets.connected_peers()
        drains = [drain for drain in drains if not connected.isdisjoint(map(api_address, drain["servers"]))]
        late = [drain for drain in drains if time.monotonic() - began >= drain["timeout"]]
        cut += [
            f"{drain['key'].split()[0]} still had requests after drain_timeout ({drain['timeout']} s)" for drain in late
        ]
        drains = [drain for drain in drains if drain not in late]
        time.sleep(0.2 if drains else 0)
    return cut


def _retire(gateway: Gateway, state: dict[str, Any], order: dict[str, Any]) -> tuple[dict[str, str] | None, list[str]]:
    """What the inventory no longer describes goes only on request: the gateway, or replicas on hosts that it lost."""
    service, hosts = state["service"], set(order["known_hosts"])
    known = {key: entry for key, entry in state["replicas"].items() if not hosts.isdisjoint(entry["hosts"])}
    is_kept = service in order["keep"]
    if not order["removes"]:
        left = [f"{key.split()[0]}, which is in rotation" for key in state["replicas"] if key not in known]
        left += [] if is_kept else [f"the gateway of {service}"]
        return None, [f"the inventory no longer describes {what}; ascend_prune=true removes it" for what in left]
    if not is_kept and (service in order["even_if_used"] or not known):
        gateway.remove()
        return {"prepared": f"{gateway.name}: absent"}, []
    # The last replicas that a service has are better than none.
    if known and known != state["replicas"]:
        return gateway.apply(state["settings"], state["secrets"], known), []
    return None, []
