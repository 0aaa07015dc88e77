"""The jobs that change replicas, and preflight.yml. Each only says what it wants; the reconciler does the rest."""

from __future__ import annotations

from dataclasses import replace

from .._checks import dry_runs, image_needs, inspection
from .._gateway import checks as gateway_checks
from .._planner.planner import model_directory
from .._reconciler.reconcile import Reconciled, reconcile, services_to_pin
from .._state.situation import Situation
from .._weights import needs
from .work import Work


def deploy(situation: Situation) -> Work:
    situation.refuse_unknown_names()
    situation.warn_of_pins()
    work = _work_for(situation, reconcile(situation))
    work.pulls = {**gateway_checks.check(situation, warns_of_pulls=False), **work.pulls}
    return work


def preflight(situation: Situation) -> Work:
    """What a deploy would check if every replica were to start."""
    situation.refuse_unknown_names()
    situation.warn_of_pins()
    work = _work_for(situation, reconcile(situation, checks_everything=True))
    gateway_checks.check(situation, warns_of_pulls=True)
    for host, image, __ in work.pulls:
        if not situation.observations.hosts[host]["images"][image]:
            message = f"{image} is not on the host yet, so it was not checked"
            situation.findings.about(hosts=[host]).warning("image.unchecked", message, "deploy.yml gets and checks it")
    needs.announce(work.weights, situation.findings)
    return work


def rollback(situation: Situation) -> Work:
    """A deploy, once the services are pinned."""
    if not _has_names(situation, "rollback.yml takes back"):
        return Work()
    if situation.intent.going_back is None:
        return Work(again_with=replace(situation.intent, going_back=services_to_pin(situation)))
    for name in filter(situation.scope.includes, sorted({*situation.fleet.services, *situation.described})):
        if not situation.described.get(name):
            message = "the inventory does not say where it runs and which secrets it has, and those stay today's"
            situation.findings.about(name).refuse("rollback.gone", message, "define the service, or mend its errors")
    return deploy(situation)


def restart_or_stop(situation: Situation) -> Work:
    situation.refuse_unknown_names()
    return _work_for(situation, reconcile(situation))


def remove(situation: Situation) -> Work:
    if not _has_names(situation, "remove.yml removes"):
        return Work()
    # Removing what is already gone is no error, or a second run would fail.
    for name, hint in situation.scope.unknown_names():
        situation.findings.warning("only.nothing_to_remove", f"there is no replica of {name} on the hosts", hint)
    return _work_for(situation, reconcile(situation))


def _has_names(situation: Situation, what_it_does: str) -> bool:
    if not situation.settings.only:
        message = f"{what_it_does} only the services or replicas that are named"
        situation.findings.refuse("only.required", message, "name them with -e ascend_only=NAME,NAME")
    return bool(situation.settings.only)


def _work_for(situation: Situation, reconciled: Reconciled) -> Work:
    """Adds what the hosts must have, and what must be known of them, before the rollout."""
    work = Work(agenda=reconciled.agenda, waves=reconciled.waves, again_with=reconciled.again_with)
    work.remarks.notes.update(reconciled.notes)
    admitted, deploys = reconciled.admitted, situation.intent.deploys
    # A pull may yet bring a new image, and with it a start.
    following = [replica for replica in admitted if deploys and replica.service.pull == "always"]
    inspected = {replica.key: replica for replica in (*following, *reconciled.checked)}
    work.inspections = inspection.orders(inspected.values(), situation.settings.ping_matrix)
    work.inspected = inspected.keys()
    image_needs.warn_of_moved_tags(situation, (own for own in admitted if own.service.pull != "always"))
    work.pulls = image_needs.pulls_for(situation, admitted)
    dry_runs.check(situation, reconciled.starting, admitted, work.inspections, work.pulls)
    work.weights = needs.plan(situation, admitted)
    # Weights that are still to come are not judged.
    for member in filter(needs.awaits_weights, (member for replica in admitted for member in replica.members)):
        if order := work.inspections.get(member.host.name):
            order["weights"] = [path for path in order["weights"] if path != model_directory(member.service)]
    return work
