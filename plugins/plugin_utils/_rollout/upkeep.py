"""The jobs that work from what runs: status, logs, restart, stop and remove."""

from __future__ import annotations

from .._checks import occupancy
from .._gateway import routing
from .._state.fleet import Found, State
from .._state.generation import generation_of
from .._state.situation import Outcome, Situation
from . import budgets, changes, pairing
from .schedule import Change


def status(situation: Situation) -> Outcome:
    situation.refuse_unknown_names()
    outcome, scope = Outcome(), situation.scope
    for key, replica in situation.planned.items():
        service = replica.service.name
        if (
            replica.in_service
            and not situation.found(replica)
            and scope.selects(service, replica.name)
            and scope.sees(replica.hosts)
        ):
            outcome.notes[key] = "absent"
            message = f"{replica.name} is in the inventory, but not on the hosts"
            situation.findings.about(service, replica.hosts).refuse("replica.not_serving", message, "run deploy.yml")
    for key, found in situation.fleet.replicas.items():
        in_service = key not in situation.planned or situation.planned[key].in_service
        if scope.selects(found.service, found.name) and scope.sees(found.hosts) and in_service:
            outcome.notes[key] = _describe(situation, found)
    for name in situation.plan.inventory.services.keys() - situation.plan.services.keys():
        if scope.selects(name, name) and all(found.service != name for found in situation.fleet.replicas.values()):
            message = "the service cannot be planned, and nothing of it runs"
            situation.findings.about(name).refuse(
                "replica.not_serving", message, "mend its errors, then run deploy.yml"
            )
    return outcome


def _describe(situation: Situation, found: Found) -> str:
    state, detail = found.health()
    findings, drift = situation.findings.about(found.service, found.hosts), _drift(situation, found)
    if state is not State.SERVING:
        message = f"{found.name} does not serve ({state.value})" + (f": {detail}" if detail else "")
        findings.refuse("replica.not_serving", message, "logs.yml names the cause; deploy.yml starts it anew")
    if drift:
        findings.warning("replica.drift", f"{found.name} has drifted: {drift}", "deploy.yml --check --diff shows more")
    answer = f", answers {detail[:60]!r}" if state is State.SERVING and detail else ""
    return state.value + (", drifted" if drift else "") + answer


def _drift(situation: Situation, found: Found) -> str | None:
    if found.service in situation.in_doubt:
        return None
    if found.key not in situation.planned:
        return "the inventory no longer describes it"
    if pairing.unknown_hosts(situation.planned[found.key]):
        return None
    if found.generation not in (None, generation_of(situation.planned[found.key])):
        return "the inventory or the image has changed since it started"
    if found.lacks_adapters(situation.planned[found.key].service.loras):
        return "its adapters are not those of the inventory"
    return None


def logs(situation: Situation) -> Outcome:
    """What can be reached is collected, even of a replica that is not whole."""
    situation.refuse_unknown_names()
    outcome = Outcome()
    for found in situation.fleet.replicas.values():
        for host in found.containers if situation.scope.selects(found.service, found.name) else ():
            outcome.logs.setdefault(host, []).append(dict(situation.fleet.reference(found, host), state="logged"))
    return outcome


def stop(situation: Situation) -> Outcome:
    situation.refuse_unknown_names()
    running = [found for found in situation.fleet.replicas.values() if found.is_active and situation.admits(found)]
    return _all_at_once([changes.departure(situation, found, "stop", "stopped") for found in running])


def remove(situation: Situation) -> Outcome:
    if not situation.settings.only:
        fix = "name them with -e ascend_only=NAME,NAME"
        situation.findings.refuse(
            "only.required", "remove.yml removes only the services or replicas that are named", fix
        )
        return Outcome()
    # Removing what is already gone is no error, or a second run would fail.
    for name, hint in situation.scope.unknown_names():
        situation.findings.warning("only.nothing_to_remove", f"there is no {name} on the hosts", hint)
    chosen = [found for found in situation.fleet.replicas.values() if situation.admits(found)]
    outcome = _all_at_once([changes.departure(situation, found, "remove", "absent") for found in chosen])
    outcome.retirement = routing.retirement(situation, removing=True)
    return outcome


def _all_at_once(wave: list[Change]) -> Outcome:
    return Outcome([wave] if wave else [])


def restart(situation: Situation) -> Outcome:
    """Starts each replica again as it was deployed: a restart applies no change of the inventory."""
    situation.refuse_unknown_names()
    restarts = []
    for key, found in situation.fleet.replicas.items():
        planned = situation.planned.get(key)
        wanted = planned.in_service if planned else found.is_active
        if wanted and situation.scope.admits(found.service, found.name, found.hosts):
            restarts += _restart(situation, found)
    for replica in situation.planned.values():
        service = replica.service.name
        if (
            replica.in_service
            and not situation.found(replica)
            and situation.scope.admits(service, replica.name, replica.hosts)
        ):
            _refuse_restart(situation, service, replica.name)
    rotation = routing.sync_orders(situation, with_settings=False)
    return Outcome(budgets.schedule(situation, restarts), gateway_sync=rotation)


def _restart(situation: Situation, found: Found) -> list[Change]:
    fleet, findings = situation.fleet, situation.findings.about(found.service, found.hosts)
    # A run that was killed may have taken members away and not yet started them.
    members = found.containers if found.generation else fleet.last_verified(found.key)
    if not members or not all(member["verify"] for member in members.values()):
        _refuse_restart(situation, found.service, found.name)
        return []
    drift = _drift(situation, found)
    if drift:
        findings.warning(
            "replica.drift", f"{found.name} restarts as it was, although {drift}", "deploy.yml applies changes"
        )
    for host, identity in found.identities.items():
        claim = occupancy.Claim(
            found.service,
            found.name,
            host,
            frozenset(identity["devices"]),
            frozenset(identity["ports"]),
            identity["shared"],
        )
        occupancy.check_strangers(claim, fleet, findings)
        for holder, held in occupancy.our_holders(claim, fleet):
            if holder is not found:
                findings.refuse(
                    "replica.in_the_way", f"{found.name} needs {held}, held by {holder.name}", "run deploy.yml"
                )
    return [changes.restart(situation, found, members)]


def _refuse_restart(situation: Situation, service: str, replica: str) -> None:
    message = f"{replica} is not on all of its hosts, so it cannot be restarted"
    situation.findings.about(service).refuse("replica.not_serving", message, "run deploy.yml")
