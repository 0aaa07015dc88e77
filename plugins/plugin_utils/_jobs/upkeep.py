"""The jobs that work from what runs: status, logs, restart, stop and remove."""

from __future__ import annotations

from .._checks import occupancy
from .._gateway import routing
from .._state.fleet import ObservedReplica, State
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
            and not situation.observed(replica)
            and scope.selects(service, replica.name)
            and scope.sees(replica.hosts)
        ):
            outcome.notes[key] = "absent"
            message = f"{replica.name} is in the inventory, but not on the hosts"
            situation.findings.about(service, replica.hosts).refuse("replica.not_serving", message, "run deploy.yml")
    for key, observed in situation.fleet.replicas.items():
        in_service = key not in situation.planned or situation.planned[key].in_service
        if scope.selects(observed.service, observed.name) and scope.sees(observed.hosts) and in_service:
            outcome.notes[key] = _describe(situation, observed)
    for name in situation.plan.inventory.services.keys() - situation.plan.services.keys():
        if scope.selects(name, name) and all(observed.service != name for observed in situation.fleet.replicas.values()):
            message = "the service cannot be planned, and nothing of it runs"
            situation.findings.about(name).refuse(
                "replica.not_serving", message, "mend its errors, then run deploy.yml"
            )
    return outcome


def _describe(situation: Situation, observed: ObservedReplica) -> str:
    state, detail = observed.health()
    findings, drift = situation.findings.about(observed.service, observed.hosts), _drift(situation, observed)
    if state is not State.SERVING:
        message = f"{observed.name} does not serve ({state.value})" + (f": {detail}" if detail else "")
        findings.refuse("replica.not_serving", message, "logs.yml names the cause; deploy.yml starts it anew")
    if drift:
        findings.warning("replica.drift", f"{observed.name} has drifted: {drift}", "deploy.yml --check --diff shows more")
    answer = f", answers {detail[:60]!r}" if state is State.SERVING and detail else ""
    return state.value + (", drifted" if drift else "") + answer


def _drift(situation: Situation, observed: ObservedReplica) -> str | None:
    if observed.service in situation.in_doubt:
        return None
    if observed.key not in situation.planned:
        return "the inventory no longer describes it"
    if pairing.unknown_hosts(situation.planned[observed.key]):
        return None
    if observed.generation not in (None, generation_of(situation.planned[observed.key])):
        return "the inventory or the image has changed since it started"
    if observed.lacks_adapters(situation.planned[observed.key].service.loras):
        return "its adapters are not those of the inventory"
    return None


def logs(situation: Situation) -> Outcome:
    """What can be reached is collected, even of a replica that is not whole."""
    situation.refuse_unknown_names()
    outcome = Outcome()
    for observed in situation.fleet.replicas.values():
        for host in observed.containers if situation.scope.selects(observed.service, observed.name) else ():
            outcome.logs.setdefault(host, []).append(dict(situation.fleet.reference(observed, host), state="logged"))
    return outcome


def stop(situation: Situation) -> Outcome:
    situation.refuse_unknown_names()
    running = [observed for observed in situation.fleet.replicas.values() if observed.is_active and situation.admits(observed)]
    return _all_at_once([changes.departure(situation, observed, "stop", "stopped") for observed in running])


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
    chosen = [observed for observed in situation.fleet.replicas.values() if situation.admits(observed)]
    outcome = _all_at_once([changes.departure(situation, observed, "remove", "absent") for observed in chosen])
    outcome.retirement = routing.retirement(situation, removing=True)
    return outcome


def _all_at_once(wave: list[Change]) -> Outcome:
    return Outcome([wave] if wave else [])


def restart(situation: Situation) -> Outcome:
    """Starts each replica again as it was deployed: a restart applies no change of the inventory."""
    situation.refuse_unknown_names()
    restarts = []
    for key, observed in situation.fleet.replicas.items():
        planned = situation.planned.get(key)
        wanted = planned.in_service if planned else observed.is_active
        if wanted and situation.scope.admits(observed.service, observed.name, observed.hosts):
            restarts += _restart(situation, observed)
    for replica in situation.planned.values():
        service = replica.service.name
        if (
            replica.in_service
            and not situation.observed(replica)
            and situation.scope.admits(service, replica.name, replica.hosts)
        ):
            _refuse_restart(situation, service, replica.name)
    rotation = routing.sync_orders(situation, with_settings=False)
    return Outcome(budgets.schedule(situation, restarts), gateway_sync=rotation)


def _restart(situation: Situation, observed: ObservedReplica) -> list[Change]:
    fleet, findings = situation.fleet, situation.findings.about(observed.service, observed.hosts)
    # A run that was killed may have taken members away and not yet started them.
    members = observed.containers if observed.generation else fleet.last_verified(observed.key)
    if not members or not all(member["verify"] for member in members.values()):
        _refuse_restart(situation, observed.service, observed.name)
        return []
    drift = _drift(situation, observed)
    if drift:
        findings.warning(
            "replica.drift", f"{observed.name} restarts as it was, although {drift}", "deploy.yml applies changes"
        )
    for host, identity in observed.identities.items():
        claim = occupancy.Claim(
            observed.service,
            observed.name,
            host,
            frozenset(identity["devices"]),
            frozenset(identity["ports"]),
            identity["shared"],
        )
        occupancy.check_strangers(claim, fleet, findings)
        for holder, held in occupancy.ours_in_the_way(claim, fleet):
            if holder is not observed:
                findings.refuse(
                    "replica.in_the_way", f"{observed.name} needs {held}, held by {holder.name}", "run deploy.yml"
                )
    return [changes.restart(situation, observed, members)]


def _refuse_restart(situation: Situation, service: str, replica: str) -> None:
    message = f"{replica} is not on all of its hosts, so it cannot be restarted"
    situation.findings.about(service).refuse("replica.not_serving", message, "run deploy.yml")
