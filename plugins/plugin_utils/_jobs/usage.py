"""The stage of usage.yml: one call to each gateway host, and the sums of what they have counted."""

from __future__ import annotations

import csv
import io
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timezone

from ...module_utils._findings import Findings
from ...module_utils._gateway.messages import UsageQuestions, UsageRow
from .._inventory.gateways import GATEWAY_GROUP
from .._inventory.settings import Settings
from .._inventory.snapshot import Inventory
from .._printing import columns, report_of
from .._reports.files import write_output
from .._state.calls import HOST_NEEDS, Call, NoAnswer
from .._words import counted, listed
from .stage import Answers, End, Stage, StageContext

FORMAT = 1
_COLUMNS = ("day", "team", "model", "requests", "input_tokens", "output_tokens")
# A spreadsheet takes a cell that starts with one of these for a formula.
_FORMULA_SIGNS = ("=", "+", "-", "@", "\t", "\r")


def first_stage(inventory: Inventory) -> Stage:
    """Every gateway host is asked, whatever --limit says, since a part of the usage would be a wrong bill."""
    since, until = _period(inventory.settings)
    questions: UsageQuestions = {"owner": inventory.settings.owner, "since": str(since), "until": str(until)}
    hosts = () if _problems(inventory, since, until).errors() else inventory.gateway_hosts
    return SummingUsage(since, until, [Call(host, {"usage": questions}, "read the counts") for host in hosts])


def _period(settings: Settings) -> tuple[date, date]:
    today = datetime.now(timezone.utc).date()
    return settings.since or (settings.until or today).replace(day=1), settings.until or today


def _problems(inventory: Inventory, since: date, until: date) -> Findings:
    """The errors of services do not matter here."""
    findings = Findings()
    if not inventory.settings.understood:
        for error in (error for error in inventory.findings.errors() if not error.service and not error.hosts):
            findings.refuse(error.code, error.message, error.fix)
    elif since > until:
        findings.refuse("value.range", f"ascend_since is {since}, which is after {until}", "give an earlier day")
    elif not inventory.gateway_hosts:
        findings.refuse("gateway.no_hosts", f"the group {GATEWAY_GROUP} is missing or empty", "put a host in it")
    return findings


@dataclass
class SummingUsage(Stage):
    since: date
    until: date
    calls: Sequence[Call]

    def advance(self, answers: Answers, context: StageContext) -> Stage:
        inventory = context.read_inventory()
        findings = _problems(inventory, self.since, self.until)
        silent = {call.host: reply for call, reply in answers if isinstance(reply, NoAnswer)}
        for host, silence in silent.items():
            message, about = (
                f"the counts of {host} are missing from the sums: {silence.reason}",
                findings.about(hosts=[host]),
            )
            if silence.unreachable:
                about.refuse("host.unreachable", message, "run again when it is back; it keeps its counts")
            else:
                about.refuse("host.unreadable", message, HOST_NEEDS)
        replies = [reply for __, reply in answers if not isinstance(reply, NoAnswer)]
        known = {address for reply in replies for address in reply["gateway_hosts"]}
        former = sorted(known - {host.address for host in inventory.gateway_hosts.values()})
        for address in former:
            message = f"{address} has left {GATEWAY_GROUP}, so its counts are missing from the sums"
            fix = "put it into the group for this run, with ascend_maintenance: true; it keeps its counts"
            findings.warning("usage.former_host", message, fix)
        missing = [*sorted(silent), *former]
        rows = _summed(row for reply in replies for row in reply["usage"])
        path, problem = inventory.settings.usage_file, ""
        if path and len(silent) < len(answers):
            text = _as_csv(rows) if path.lower().endswith(".csv") else _as_json(rows, missing)
            problem = write_output("ascend_usage_file", path, text)
        context.publish({}, list(findings))
        heading = f"Usage from {self.since} to {self.until} (UTC):"
        summary = f"Read {counted(len(answers) - len(silent), 'gateway host')}"
        report = report_of([[heading, *_table(rows)]] if answers else [], findings, summary)
        unreachable = [host for host, silence in silent.items() if silence.unreachable]
        remark = f"The sums lack the counts of {listed(silent)}." if silent else ""
        return End(report, findings.errors(), unreachable, problem, remark)


def _summed(rows: Iterable[UsageRow]) -> list[UsageRow]:
    sums: dict[tuple[str, str, str], tuple[int, int, int]] = {}
    for day, team, model, requests, input_tokens, output_tokens in rows:
        before = sums.get((day, team, model), (0, 0, 0))
        sums[day, team, model] = before[0] + requests, before[1] + input_tokens, before[2] + output_tokens
    return [(*names, *numbers) for names, numbers in sorted(sums.items())]


def _table(rows: Sequence[UsageRow]) -> list[str]:
    """One line for each team and model. The days are only in the file."""
    if not rows:
        return ["  none"]
    by_team = _summed(("", *row[1:]) for row in rows)
    whole = _summed(("", "All", "", *row[3:]) for row in by_team)
    lines = [[team or "-", model, *map(str, numbers)] for __, team, model, *numbers in (*by_team, *whole)]
    return columns([["TEAM", "MODEL", "REQUESTS", "INPUT TOKENS", "OUTPUT TOKENS"], *lines], indent=2)


def _as_json(rows: Sequence[UsageRow], missing_hosts: Sequence[str]) -> str:
    missing = {"missing_hosts": missing_hosts} if missing_hosts else {}
    return json.dumps({"format": FORMAT, "rows": [dict(zip(_COLUMNS, row)) for row in rows], **missing}) + "\n"


def _as_csv(rows: Sequence[UsageRow]) -> str:
    text = io.StringIO()
    text.write(",".join(_COLUMNS) + "\n")
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerows((day, _as_text(team), _as_text(model), *numbers) for day, team, model, *numbers in rows)
    return text.getvalue()


def _as_text(name: str) -> str:
    return f"'{name}" if name.lstrip(" ").startswith(_FORMULA_SIGNS) else name
