"""The job of import_services.yml: one call to each host, and a variables file on the controller."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ...module_utils._containers.survey import FoundContainer, SurveyRequest
from ...module_utils._findings import Findings
from .._bringup.common import DeviceReadings, without_services
from .._engines import ENGINES
from .._importing import definitions, replicas
from .._importing.services import ImportedService, as_services
from .._importing.services_file import VARIABLE, services_text
from .._inventory.hosts import resolve_host
from .._inventory.snapshot import Inventory, Snapshot, is_services_variable
from .._printing import report_of
from .._reports.bug_report.secrets import hidden, without_secrets
from .._reports.files import write_output
from .._state.calls import Call, NoAnswer
from .._state.questions import observation_calls
from .._words import counted, listed
from .stage import Answers, End, Stage, StageContext


def first_stage(inventory: Inventory, hosts: Sequence[str]) -> Stage:
    inventory = without_services(inventory.snapshot)
    searches = {engine.name: engine.process_search for engine in ENGINES if engine.process_search}
    calls = []
    for call in observation_calls(inventory, hosts, ask=False) if inventory.settings.services_file else ():
        questions = call.request["observe"]
        survey = SurveyRequest(runtime=questions["runtime"], searches=searches)
        calls.append(Call(call.host, {"observe": {**questions, "network": True}, "survey": survey}, "look for engines"))
    return Importing(calls)


@dataclass
class Importing(Stage):
    calls: Sequence[Call]

    def advance(self, answers: Answers, context: StageContext) -> Stage:
        snapshot = context.read_inventory().snapshot
        inventory = without_services(snapshot)
        findings, settings = inventory.findings, inventory.settings
        if not settings.services_file and settings.understood:
            findings.refuse(
                "key.missing", "ascend_services_file is not set", "add -e ascend_services_file=services.yml"
            )
        replies = {call.host: reply for call, reply in answers if not isinstance(reply, NoAnswer)}
        silent = {call.host: reply for call, reply in answers if isinstance(reply, NoAnswer)}
        readings = DeviceReadings({host: reply["observe"] for host, reply in replies.items()}, silent)
        readings.report_silent(inventory.snapshot, "its engines are not imported", findings)
        services, done = list[ImportedService](), ""
        if settings.services_file and settings.understood and replies:
            found = {host: reply["survey"] for host, reply in replies.items()}
            services, remarks = _import(snapshot, readings, found, findings)
            remarks += [f"not read: the host {host}" for host in silent]
            done = _write(settings.services_file, services_text(services, remarks), inventory, context)
        context.publish({}, list(findings))
        rows = [f"{service.name}: replaces {listed(service.keys['replaces'])}" for service in services]
        summary = f"{counted(len(services), 'service')} found on {counted(len(replies), 'host')}"
        unreachable = [host for host, silence in silent.items() if silence.unreachable]
        remark = "The file is not complete." if done else "Nothing was written."
        return End(report_of([rows, [done]], findings, summary), findings.errors(), unreachable, remark=remark)


def _import(
    snapshot: Snapshot, readings: DeviceReadings, found: Mapping[str, Sequence[FoundContainer]], findings: Findings
) -> tuple[list[ImportedService], list[str]]:
    """Returns the services, and a remark on each container that is in none."""
    secrets, remarks = set[str](), list[str]()
    for process in (process for own in found.values() for container in own for process in container["engines"]):
        hidden([process["argv"], process["env"]], secrets)

    def leave_out(host: str, container: str, why: str) -> None:
        message = f"the container {container} {without_secrets(why, secrets)}"
        remarks.append(f"not imported, on {host}: {message}")
        fix = f"if it is to be taken over, write its service by hand, with replaces: [{container}]"
        findings.about(hosts=[host]).warning("container.not_imported", message, fix)

    hosts = {name: resolve_host(name, snapshot.hosts[name], findings, facts) for name, facts in readings.seen.items()}
    defined = []
    for replica in replicas.find_replicas(hosts, found, leave_out):
        with replicas.leaving_out(replicas.places_of(replica.processes), leave_out):
            definition = definitions.define(replica, snapshot)
            defined.append(replace(definition, notes=[without_secrets(note, secrets) for note in definition.notes]))
    others = (variants for name, variants in snapshot.shared.items() if is_services_variable(name) and name != VARIABLE)
    taken = {name for variants in others for own in variants if isinstance(own["value"], dict) for name in own["value"]}
    return as_services(defined, taken), remarks


def _write(path: str, text: str, inventory: Inventory, context: StageContext) -> str:
    """Returns what became of the file, or nothing after an error. An old file may hold secrets, so it is not shown."""
    target, problem = Path(path).expanduser(), ""
    try:
        if target.exists() and target.is_file() and target.read_bytes() == text.encode():
            return f"{path} is up to date."
        if target.exists() and not inventory.settings.overwrite:
            fix = "replace it with -e ascend_overwrite=true, or name another file"
            inventory.findings.refuse("inventory.exists", f"{path} exists, and differs from what was found", fix)
            return ""
    except OSError as error:
        problem = f"cannot write {path}: {error}"
    if problem := problem or (
        "" if context.check_mode else write_output(path, target.resolve(), text, in_one_step=True)
    ):
        inventory.findings.refuse("inventory.unwritable", problem, "correct ascend_services_file")
        return ""
    context.results.update(changed=True, diff={"after_header": path, "before": "", "after": text})
    return f"{path} {'would be' if context.check_mode else 'was'} written."
