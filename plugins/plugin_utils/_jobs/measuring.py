"""What benchmark.yml and evaluate.yml share: whom to ask, the call that waits for a measurement, and their end."""

from __future__ import annotations

import json
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple
from urllib.parse import urlsplit

from ...module_utils._findings import Findings
from ...module_utils._load.messages import PATHS_OF_TASKS, Measurement, MeasurementNews, OwnRequest
from ...module_utils._messages import MemberRef
from .._inventory import addresses, requests_file
from .._inventory.values import BadValue
from .._state.calls import Call, CallContext, NoAnswer, Reply
from .._state.situation import Situation
from .stage import End, StageContext

# Starting a module takes processor time on the host that is being measured, so it is not asked often.
_WAIT_SECONDS = 15
_UPLOAD_NAME = "requests.json"


class AskedServer(NamedTuple):
    """One server that clients call, and the member beside which it is asked."""

    replica: str
    host: str
    member: MemberRef
    url: str


class Subject(NamedTuple):
    """A selected service, as far as it serves."""

    service: str
    task: str
    places: Sequence[AskedServer]
    # Of its selected replicas, and of the prefill and decode replicas behind them.
    devices: int

    @property
    def replicas(self) -> list[str]:
        return list(dict.fromkeys(place.replica for place in self.places))

    def reached_from_first_host(self) -> Subject:
        """Without the servers that listen only on another host's loopback."""
        host = self.places[0].host
        is_near = (p.host == host or not addresses.is_loopback(urlsplit(p.url).hostname or "") for p in self.places)
        return self._replace(places=[place for place, near in zip(self.places, is_near) if near])


def subjects(situation: Situation, code: str, most_replicas: int | None = None) -> Iterator[Subject]:
    """Reports under `code` the services that cannot be asked."""
    situation.refuse_unknown_names()
    for name, service in situation.plan.inventory.services.items():
        if not situation.scope.includes(name):
            continue
        findings, task = situation.findings.about(name), service.task if service else "generate"
        serving = [r for r in situation.fleet.of(name) if r.may_serve and r.key not in situation.superseded]
        fronts = [r for r in serving if r.is_front and situation.scope.selects(name, r.name)][:most_replicas]
        places = [
            AskedServer(replica.name, host, situation.fleet.reference(replica, host), url)
            for replica in fronts
            for host in replica.hosts
            for url in replica.identities[host]["endpoints"]
        ]
        if task not in PATHS_OF_TASKS:
            findings.warning(code, f"the task {task} is not measured", "nothing to do")
        elif not places:
            findings.refuse(code, "no replica serves, so there is nothing to measure", "run status.yml")
        else:
            working = [*fronts, *(replica for replica in serving if not replica.is_front)]
            devices = sum(len(identity["devices"]) for replica in working for identity in replica.identities.values())
            yield Subject(name, task, places, devices)


def own_requests(variable: str, location: str | None, findings: Findings) -> list[OwnRequest]:
    try:
        return requests_file.read_requests(location) if location else []
    except BadValue as problem:
        findings.refuse("requests_file.invalid", f"{variable}.requests_file {location} {problem.message}", problem.fix)
        return []


class OwnShare(NamedTuple):
    """Which of the operator's requests one call takes along. A stage is kept in a file, so it holds none of them."""

    location: str
    task: str
    positions: range

    def read(self) -> list[OwnRequest]:
        requests = requests_file.for_task(requests_file.read_requests(self.location), self.task)
        return [requests[position % len(requests)] for position in self.positions if requests]


def new_measurement(places: Sequence[AskedServer], own: OwnShare | None, shows_text: bool) -> Measurement:
    return {
        "id": uuid.uuid4().hex,
        "member": places[0].member,
        "urls": [place.url for place in places],
        "requests_file": None,
        "has_own_requests": own is not None,
        "shows_text": shows_text,
        "wait_seconds": _WAIT_SECONDS,
    }


@dataclass(frozen=True)
class MeasurementCall(Call):
    """Asks again until the measurement is over. It returns earlier if the run was killed, or another call failed."""

    own: OwnShare | None = None

    def run(self, connection: CallContext) -> Reply:
        order = self.request["measurement"]
        try:
            reply = connection.request({"measurement": {**order, "requests_file": self._upload(connection)}})
        except BadValue as problem:  # The file has changed since the run began.
            return NoAnswer(f"requests_file {problem.message}")
        while not news_of(reply)["is_over"] and not connection.wait_for_news(0):
            connection.say(f"[{self.host}] {self.label}: {news_of(reply)['detail'] or 'waiting for an answer'}")
            reply = connection.request({"measurement": order})
        return reply

    def again(self) -> MeasurementCall:
        """The call for a measurement that is not over. Its host has the requests already."""
        return replace(self, own=None)

    def _upload(self, connection: CallContext) -> str | None:
        """As a file, since Ansible prints a module's arguments at -vvv."""
        if self.own is None:
            return None
        with tempfile.NamedTemporaryFile("w", dir=connection.local_tmp) as file:
            json.dump(self.own.read(), file)
            file.flush()
            return connection.upload(file.name, _UPLOAD_NAME)


def news_of(reply: Reply) -> MeasurementNews:
    if isinstance(reply, NoAnswer):
        return {"is_over": True, "detail": reply.reason, "evaluation": None, "loaded": None}
    return reply["measurement"]


def end_of(situation: Situation, context: StageContext, summary: str, codes: Sequence[str], problem: str) -> End:
    """The run fails on the errors with these codes, and on a host that is lost."""
    names = (name for name in situation.plan.services if situation.scope.includes(name))
    context.publish({name: situation.plan.endpoints(name) for name in names}, list(situation.findings))
    errors = [error for error in situation.findings.errors() if error.code in (*codes, "host.unreachable")]
    lost = [host for host, silence in situation.observations.silent.items() if silence.unreachable]
    return End(summary, errors, lost, problem=problem, role="serve")
