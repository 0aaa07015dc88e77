"""What the hosts have told this run so far."""

from __future__ import annotations

from dataclasses import dataclass, field

from ...module_utils._gateway.messages import GatewayObservation
from ...module_utils._messages import Observation, Pull, Pulled
from .calls import Call, NoAnswer, Reply


@dataclass
class Observations:
    # All by host. A host that was asked is either in `hosts` or in `silent`, and a gateway host likewise.
    hosts: dict[str, Observation] = field(default_factory=dict)
    silent: dict[str, NoAnswer] = field(default_factory=dict)
    gateways: dict[str, GatewayObservation] = field(default_factory=dict)
    silent_gateways: dict[str, NoAnswer] = field(default_factory=dict)
    # By host and image: why it could not be pulled.
    failed_pulls: dict[tuple[str, str], str] = field(default_factory=dict)
    # By spare that has failed its checks in this run, why.
    unfit: dict[str, str] = field(default_factory=dict)
    is_inspected: bool = False
    is_pulled: bool = False

    def add(self, call: Call, reply: Reply) -> None:
        host = call.host
        if isinstance(reply, NoAnswer):
            if self.hosts.pop(host, None) or "observe" in call.request:
                self.silent[host] = reply
            if self.gateways.pop(host, None) or "observe_gateways" in call.request:
                self.silent_gateways[host] = reply
            return
        if "observe" in reply:
            self.hosts[host] = reply["observe"]
        if "observe_gateways" in reply:
            self.gateways[host] = reply["observe_gateways"]
        if "inspect" in reply:
            self.hosts[host]["inspection"] = reply["inspect"]
        if "pull" in reply:
            self._add_image(host, call.request["pull"], reply["pull"])

    def _add_image(self, host: str, pull: Pull, pulled: Pulled) -> None:
        if pulled["problem"]:
            self.failed_pulls[host, pull["name"]] = pulled["problem"]
        elif host in self.hosts:
            self.hosts[host]["images"][pull["name"]] = pulled["id"]
            if inspection := self.hosts[host]["inspection"]:
                inspection["images"][pull["name"]] = pulled["facts"]
