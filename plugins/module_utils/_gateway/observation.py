"""Describes the gateways on this host."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor

from .._containers.runtime import Runtime, all_containers, default_runtime
from .._formats import ENDPOINT, newer_format
from .._host import firewall, locks, sockets
from .._host.commands import HostError
from .._host.files import read_json, read_text
from .._messages import Container, Secrets
from . import state as states
from .asking import answer_of
from .gateway import Gateway
from .haproxy import DIRECTORY, name_of
from .messages import FloatingReport, GatewayObservation, GatewayQuestions, GatewayReport
from .rotation import CONFIG, backends, routes_among


def observe_gateways(questions: GatewayQuestions, secrets: Secrets) -> GatewayObservation:
    prefix = name_of(questions["owner"], "")
    with locks.alone():
        stored = sorted(DIRECTORY.glob(f"{prefix}*"))
        is_unused = questions["is_quick"] and not (stored or questions["wanted"])
        try:
            found_here = [] if is_unused else all_containers(questions["runtime"] or default_runtime())
            containers = {container["name"]: container for container in found_here}
        except HostError:
            if stored or questions["wanted"]:
                raise
            containers = {}  # A host with no gateway needs no runtime.
    names = (name for name in (*(path.name for path in stored), *containers) if name.startswith(prefix))
    services = sorted({*questions["wanted"], *(name[len(prefix) :] for name in names)})
    with ThreadPoolExecutor(16) as pool:
        found = pool.map(lambda name: _report(name, containers, questions, secrets), services)
    reports = dict(zip(services, found))
    reports.update(_inherited(reports, questions))
    looks_closer = any(not questions["is_quick"] or not reports[name]["is_current"] for name in questions["wanted"])
    newer = (
        newer_format(path / "state.json", read_json(path / "state.json").get("format"), states.FORMAT)
        for path in stored
    )
    return {
        "gateways": reports,
        "at_endpoint": _at_endpoint(reports[ENDPOINT], containers, questions, secrets) if ENDPOINT in reports else {},
        "firewall": firewall.read() if looks_closer else None,
        "old_docker": Runtime(questions["runtime"] or default_runtime()).old_docker() if looks_closer else None,
        "listening_ports": sockets.listening_ports(),
        "addresses": [address for address, interface in sockets.interfaces_by_address().items() if interface != "lo"],
        "floating": _floating(questions),
        "locks": locks.current(),
        "newer_formats": [found for found in newer if found],
    }


def _inherited(reports: dict[str, GatewayReport], questions: GatewayQuestions) -> dict[str, GatewayReport]:
    """A renamed service's part of the gateway that took over from its own is described as if it were still its own."""
    states_here = {name: Gateway(questions["owner"], name).state for name in reports if name != ENDPOINT}
    return {
        service: {**reports[name], "routes": states.routes_of(state, service), "differences": [], "verdict": None}
        for name, state in states_here.items()
        if state
        for service in state["services"].keys() - {name, *questions["wanted"]}
        if not states_here.get(service)
    }


def _floating(questions: GatewayQuestions) -> FloatingReport | None:
    if not questions["floating"] and not (DIRECTORY.parent / ".floating" / questions["owner"]).exists():
        return None
    from .floating import FloatingAddress  # A host compiles what it imports on every call.

    return FloatingAddress(questions["owner"]).report(questions["floating"])


def _report(
    service: str, containers: dict[str, Container], questions: GatewayQuestions, secrets: Secrets
) -> GatewayReport:
    gateway, wanted = Gateway(questions["owner"], service), questions["wanted"].get(service)
    state, runtime, container = gateway.state, gateway.runtime(questions["runtime"]), containers.get(gateway.name)
    is_foreign = container is not None and container["owner"] != questions["owner"]
    is_running = container is not None and container["running"] and gateway.haproxy.can_reload()
    as_wanted = gateway.configured(wanted, secrets["gateways"][service]) if wanted and state else state
    as_wanted = as_wanted and states.without_old_keys(as_wanted, [service])
    is_current = as_wanted is not None and gateway.is_current(as_wanted, container)
    is_current = is_current and gateway.haproxy.leaving_name not in containers
    asked = questions["ask"].get(service)
    differences = states.differences(state, as_wanted) if state and as_wanted else []
    if state and as_wanted and service in state["services"]:
        differences += states.differences_of_service(state["services"][service], as_wanted["services"][service])
    return {
        "exists": gateway.directory.exists() or (container is not None and not is_foreign),
        "settings": state["settings"] if state else None,
        "routes": states.routes_of(state, service) if state else {},
        "backends": [] if state else backends(read_text(gateway.directory / "conf" / CONFIG)),
        "failing": routes_among(state, gateway.haproxy.failing_servers()) if state and is_running else [],
        "is_current": is_current,
        "differences": differences,
        "is_stale": gateway.is_stale(),
        "runtime": runtime.name,
        "has_image": is_current or not wanted or bool(runtime.image_id(wanted["image"])),
        "foreign_container": gateway.name if is_foreign else None,
        "verdict": answer_of(state, container, service, asked)
        if state and asked and service in state["services"]
        else None,
    }


def _at_endpoint(
    whole: GatewayReport, containers: dict[str, Container], questions: GatewayQuestions, secrets: Secrets
) -> dict[str, GatewayReport]:
    """Describes each service's part of the endpoint as if it were a gateway of its own."""
    gateway = Gateway(questions["owner"], ENDPOINT)
    state = gateway.state

    def report(service: str) -> GatewayReport:
        if state is None or service not in state["services"]:
            return {
                **whole,
                "exists": whole["exists"] and state is None,
                "settings": None,
                "is_current": False,
                "differences": [],
            }
        wanted = secrets["gateways"][ENDPOINT]["services"][service] if service in questions["at_endpoint"] else None
        asked = questions["ask"].get(service)
        return {
            **whole,
            "routes": states.routes_of(state, service),
            "is_current": not wanted
            or state == states.without_old_keys(states.with_service(state, service, wanted), [service]),
            "differences": states.differences_of_service(state["services"][service], wanted) if wanted else [],
            "verdict": answer_of(state, containers.get(gateway.name), service, asked) if asked else None,
        }

    services = sorted({*questions["at_endpoint"], *(state["services"] if state else ())})
    with ThreadPoolExecutor(16) as pool:
        return dict(zip(services, pool.map(report, services)))
