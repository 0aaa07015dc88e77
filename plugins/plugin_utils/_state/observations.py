"""What the hosts have told this run so far."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from ...module_utils._formats import Deployment
from ...module_utils._gateway.messages import GatewayObservation
from ...module_utils._messages import Observation, Pull, Pulled, Questions
from .._planner.layout import ReplicaKey
from .calls import Call, NoAnswer, Reply

# A host, an image's name, and the content of the build that is meant. That is empty for whatever the name stands for.
PullKey = tuple[str, str, str]


def pull_key(host: str, pull: Pull) -> PullKey:
    return host, pull["name"], pull["build"]["content"] if pull["build"] else ""


def subjects_of(questions: Questions) -> set[str]:
    """The images and the paths that an observation tells of."""
    return {*questions["images"], *questions["models"], *questions["driver_paths"], *questions["paths"]}


@dataclass
class Observations:
    # All by host. A host that was asked is either in `hosts` or in `silent`, and a gateway host likewise.
    hosts: dict[str, Observation] = field(default_factory=dict)
    silent: dict[str, NoAnswer] = field(default_factory=dict)
    gateways: dict[str, GatewayObservation] = field(default_factory=dict)
    silent_gateways: dict[str, NoAnswer] = field(default_factory=dict)
    # Of the hosts outside --limit that keep a history.
    histories: dict[str, dict[str, list[Deployment]]] = field(default_factory=dict)
    # The subjects that each host was asked about.
    asked: dict[str, set[str]] = field(default_factory=dict)
    # The replicas whose hosts have been inspected.
    inspected: set[ReplicaKey] = field(default_factory=set)
    # Each pull that was tried, and why it failed, if it did.
    pulls: dict[PullKey, str | None] = field(default_factory=dict)
    # By service, then by host that was chosen for it and has failed a check: why.
    unfit: dict[str, dict[str, str]] = field(default_factory=dict)
    unfit_rounds: int = 0

    def add_unfit(self, unfit: Mapping[str, Mapping[str, str]]) -> None:
        self.unfit_rounds += 1
        for service, hosts in unfit.items():
            self.unfit.setdefault(service, {}).update(hosts)

    def add(self, call: Call, reply: Reply) -> None:
        host = call.host
        if isinstance(reply, NoAnswer):
            if self.hosts.pop(host, None) or "observe" in call.request:
                self.silent[host] = reply
            if self.gateways.pop(host, None) or "observe_gateways" in call.request:
                self.silent_gateways[host] = reply
            return
        if "observe" in reply:
            self._add_observation(host, call.request["observe"], reply["observe"])
        if "history" in reply:
            self.histories[host] = reply["history"]
        if "observe_gateways" in reply:
            self.gateways[host] = reply["observe_gateways"]
        if "inspect" in reply:
            self.hosts[host]["inspection"] = reply["inspect"]
        if "pull" in reply:
            self._add_image(host, call.request["pull"], reply["pull"])

    def _add_observation(self, host: str, questions: Questions, seen: Observation) -> None:
        """A host is asked again about a pinned version. What it has said of the inventory's version still holds."""
        if before := self.hosts.get(host):
            seen["images"] = {**before["images"], **seen["images"]}
            seen["builds"] = {**before["builds"], **seen["builds"]}
            seen["models"] = {**before["models"], **seen["models"]}
            seen["copies"] = {**before["copies"], **seen["copies"]}
            seen["missing_paths"] = sorted({*before["missing_paths"], *seen["missing_paths"]})
            seen["missing_driver_paths"] = sorted({*before["missing_driver_paths"], *seen["missing_driver_paths"]})
            seen["shelf"] = seen["shelf"] or before["shelf"]
        self.hosts[host] = seen
        self.asked.setdefault(host, set()).update(subjects_of(questions))

    def _add_image(self, host: str, pull: Pull, pulled: Pulled) -> None:
        self.pulls[pull_key(host, pull)] = pulled["problem"]
        if not pulled["problem"] and host in self.hosts:
            self.hosts[host]["images"][pull["name"]] = pulled["id"]
            self.hosts[host]["builds"].update(pulled["builds"])
            if inspection := self.hosts[host]["inspection"]:
                inspection["images"][pull["name"]] = pulled["facts"]
