"""The stages around a rollout that decide who can reach the fleet.

close ports --> their callers try them --> undo what cuts any off --> the rollout --> settle ports, float the address

If the floating address is to leave its host, that host comes last:

the other hosts forward --> the holder hands the address over, and drains --> the other hosts stop forwarding
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ...module_utils._findings import Findings
from ...module_utils._gateway.messages import AccessOrder, Handover
from .._gateway.access import AccessWork, changes_of_keys, plan_access
from .._state.calls import Call, NoAnswer
from .._state.situation import Situation
from .._words import listed
from .stage import Answers, End, Stage, StageContext

_TO_OPEN = "to leave the ports open, set allow_from: any on the service"


def around(situation: Situation, rollout: Stage) -> Stage:
    """`rollout` is an End if there is nothing else to do."""
    work = plan_access(situation)
    if not work:
        return rollout
    calls = [_call(host, {"owner": work.owner, "close": own}, "close ports") for host, own in work.closings.items()]
    return ClosingPorts(work, rollout, Findings(), calls, rollout.more_hosts)


def keys_alone(situation: Situation, end: End) -> Stage:
    """A key that has leaked cannot wait until an error in some service is mended."""
    owner, changes = situation.settings.owner, changes_of_keys(situation)
    calls = [_call(host, {"owner": owner, "keys": dict(own)}, "change keys") for host, own in changes.items()]
    return ChangingKeys(end, calls) if calls else end


def _call(host: str, order: AccessOrder, label: str) -> Call:
    return Call(host, {"access": order}, label)


def _problems(answers: Answers) -> Iterator[tuple[Call, str]]:
    for call, reply in answers:
        if problem := reply.reason if isinstance(reply, NoAnswer) else reply["access"]["problem"]:
            yield call, problem


@dataclass
class _BeforeRollout(Stage):
    work: AccessWork
    rollout: Stage
    findings: Findings
    calls: Sequence[Call]
    more_hosts: Sequence[str]
    role = "gateway"

    def _on_to_rollout(self) -> Stage:
        return _during(self.work, self.rollout, self.findings)


class ClosingPorts(_BeforeRollout):
    def advance(self, answers: Answers, context: StageContext) -> Stage:
        work, failed = self.work, set()
        for call, problem in _problems(answers):
            failed.add(call.host)
            fix = f"install nftables or iptables, and run again; {_TO_OPEN}"
            for service in work.closings[call.host]:
                about = self.findings.about(service, [call.host])
                about.refuse("replica.not_closed", f"its ports could not be closed: {problem}", fix)
            work.settling.pop(call.host, None)
        places = {
            caller: [place for place, (host, __) in trials.items() if host not in failed]
            for caller, trials in work.trials.items()
        }
        calls = [
            _call(caller, {"owner": work.owner, "reach": own}, "try the closed ports")
            for caller, own in places.items()
            if own
        ]
        if context.check_mode or not calls:
            return self._on_to_rollout()
        return TryingPorts(work, self.rollout, self.findings, calls, self.more_hosts)


class TryingPorts(_BeforeRollout):
    def advance(self, answers: Answers, context: StageContext) -> Stage:
        work, cut_off = self.work, dict[tuple[str, str], list[str]]()
        for call, reply in answers:
            for address, port in () if isinstance(reply, NoAnswer) else reply["access"]["unreached"]:
                cut_off.setdefault(work.trials[call.host][address, port], []).append(call.host)
        undoing = dict[str, AccessOrder]()
        for (host, service), callers in cut_off.items():
            message = f"with its ports closed, {listed(callers)} cannot reach it, so that was undone"
            fix = f"add the address from which those requests arrive to allow_from; {_TO_OPEN}"
            self.findings.about(service, [host]).refuse("replica.not_closed", message, fix)
            undoing.setdefault(host, {"owner": work.owner, "close": {}})["close"][service] = work.earlier[host][service]
        calls = [_call(host, order, "open ports again") for host, order in undoing.items()]
        return UndoingPorts(work, self.rollout, self.findings, calls, self.more_hosts)


class UndoingPorts(_BeforeRollout):
    def advance(self, answers: Answers, context: StageContext) -> Stage:
        for call, problem in _problems(answers):
            message = f"the ports are still closed to the fleet's own hosts: {problem}"
            self.findings.about(hosts=[call.host]).refuse("replica.not_closed", message, "run again")
            self.work.settling.pop(call.host, None)
        return self._on_to_rollout()


def _during(work: AccessWork, rollout: Stage, findings: Findings) -> Stage:
    if not isinstance(rollout, End):
        return AroundRollout(work, rollout, findings, rollout.calls, rollout.role, rollout.more_hosts)
    orders: dict[str, AccessOrder] = {}
    for host, (runtime, services) in work.settling.items():
        if host not in rollout.unreachable:
            orders[host] = {"owner": work.owner, "settle": services, "runtime": runtime}
    for host, floating in work.floating.items():
        if not work.handover or host != work.holder:
            orders.setdefault(host, {"owner": work.owner})["floating"] = floating
    calls = [
        _call(host, own, "float the address" if "floating" in own else "settle ports") for host, own in orders.items()
    ]
    return Settling(work, rollout, findings, calls, rollout.role)


@dataclass
class AroundRollout(Stage):
    """It stands for each stage of the rollout, so that something can follow its end."""

    work: AccessWork
    rollout: Stage
    findings: Findings
    calls: Sequence[Call]
    role: str
    more_hosts: Sequence[str]

    def advance(self, answers: Answers, context: StageContext) -> Stage:
        return _during(self.work, self.rollout.advance(answers, context), self.findings)

    def steps_ahead(self) -> int:
        return self.rollout.steps_ahead()


@dataclass
class Settling(Stage):
    work: AccessWork
    end: End
    findings: Findings
    calls: Sequence[Call]
    role: str

    def advance(self, answers: Answers, context: StageContext) -> Stage:
        for call, problem in _problems(answers):
            about = self.findings.about(hosts=[call.host])
            if "floating" in call.request["access"]:
                about.refuse(
                    "gateway.address", f"the floating address was not set up: {problem}", "mend that, and run again"
                )
            else:
                about.refuse("replica.not_closed", f"the closed ports were not tidied up: {problem}", "run again")
        work = self.work
        if not work.handover:
            return self.end.with_findings(self.findings)
        order: AccessOrder = {"owner": work.owner, "forward": work.handover}
        calls = [_call(host, order, "forward open connections") for host in work.successors]
        return Forwarding(work, work.handover, self.end, self.findings, calls, self.role)


@dataclass
class _HandoverStage(Stage):
    work: AccessWork
    handover: Handover
    end: End
    findings: Findings
    calls: Sequence[Call]
    role: str

    def _refuse(self, answers: Answers) -> None:
        for call, problem in _problems(answers):
            message = f"the floating address cannot leave {self.work.holder} without breaking open requests: {problem}"
            fix = "install nftables on each gateway host; or let the requests break, with -e ascend_allow_downtime=true"
            self.findings.about(hosts=[call.host]).refuse("gateway.address", message, fix)

    def _stop_forwarding(self) -> Stage:
        order: AccessOrder = {"owner": self.work.owner, "stop_forwarding": self.handover}
        calls = [_call(host, order, "stop forwarding") for host in self.work.successors]
        return EndingHandover(self.work, self.handover, self.end, self.findings, calls, self.role)


class Forwarding(_HandoverStage):
    def advance(self, answers: Answers, context: StageContext) -> Stage:
        work = self.work
        if any(_problems(answers)) and not context.read_inventory().settings.allow_downtime:
            self._refuse(answers)
            return self._stop_forwarding()
        call = _call(work.holder, {"owner": work.owner, "hand_over": self.handover}, "hand the address over")
        return HandingOver(work, self.handover, self.end, self.findings, [call], self.role)


class HandingOver(_HandoverStage):
    def advance(self, answers: Answers, context: StageContext) -> Stage:
        has_handover_failed = "hand_over" in self.calls[0].request["access"] and any(_problems(answers))
        if has_handover_failed and context.read_inventory().settings.allow_downtime:
            order: AccessOrder = {"owner": self.work.owner, "floating": None}
            return replace(self, calls=[_call(self.work.holder, order, "give the address up")])
        self._refuse(answers)
        return self._stop_forwarding()


class EndingHandover(_HandoverStage):
    def advance(self, answers: Answers, context: StageContext) -> Stage:
        """A host that has missed this call stops forwarding by itself."""
        return self.end.with_findings(self.findings)


@dataclass
class ChangingKeys(Stage):
    end: End
    calls: Sequence[Call]
    role = "gateway"

    def advance(self, answers: Answers, context: StageContext) -> Stage:
        findings = Findings()
        for call, problem in _problems(answers):
            message = f"the old keys are still in force on {call.host}: {problem}"
            findings.about(hosts=[call.host]).refuse("gateway.failed", message, "mend the errors, and run again")
        if context.check_mode or len(findings.errors()) == len(answers):
            return self.end.with_findings(findings)
        remark = "The gateways have the inventory's keys. Nothing else was changed."
        return replace(self.end, remark=remark).with_findings(findings)
