"""A fleet, its inventory and its referee. Runs are made here, with a fault in some, and all is told as a story."""

import json

from ..unit.simulated_fleet import SimulatedFleet
from ..unit.simulated_gateways import OrderFails
from . import driver
from .inventory import IMAGE
from .looking import release_of, view_of
from .referee import Referee
from .view import CRASHES, GARBLED, SLOW, flaw_of

# Longer than a lock lasts, and than any load.
_PAUSE_SECONDS = 600
_FAULTS = ("kill",) * 5 + ("order",) * 3 + ("host", "reply", "replica")
_SHARE_OF_RUNS_WITH_A_FAULT = 0.3
_MEAN_CALLS_BEFORE_A_FAULT = 8


class Scene:
    def __init__(self, inventory, chance, is_verbose):
        self.inventory, self.chance, self.story = inventory, chance, []
        self.fleet, self._client_keys = _new_fleet(inventory, chance), set()
        self.fleet.before_order = self._before_order
        self._referee, self._is_verbose = Referee(), is_verbose
        # The fault that is to come in this run, after how many more calls, and the host whose reply is to be lost.
        self._fault, self._calls_before_fault, self._dying = None, 0, None
        self._failing_order = None
        # The run is killed before the first call whose label has these words.
        self.kill_before = None
        # Every order with this action fails.
        self.failing_action = None

    def view(self):
        return view_of(self.fleet, self._client_keys)

    def tell(self, text):
        self.story.append(text)

    def run(self, command, may_go_wrong=True, is_repeated=False):
        """With `is_repeated`, a run that succeeds is made again, and must then change nothing."""
        has_fault = may_go_wrong and self.chance.random() < _SHARE_OF_RUNS_WITH_A_FAULT
        self._fault = self.chance.choice(_FAULTS) if has_fault else None
        self._calls_before_fault = int(self.chance.expovariate(1 / _MEAN_CALLS_BEFORE_A_FAULT))
        is_calm = not has_fault and not self.fleet.misjudged
        outcome = self._play(command)
        self._referee.end(outcome)
        if is_repeated and is_calm and outcome.is_success:
            told = len(self.story)
            self._referee.end_repeat(self._play(command))
            del self.story[told:]
        return outcome

    def _play(self, command):
        fleet, inventory = self.fleet, self.inventory
        fleet.pause(_PAUSE_SECONDS)
        for service in inventory.services.values():
            self._client_keys.update(inventory.addresses_of(service).values())
        self.tell(f"$ {command}")
        self._referee.begin(command, inventory, self.view(), fleet.misjudged)
        outcome = driver.play(fleet, inventory, command, self.chance, self._call, self._say)
        fleet.misjudged = set()
        self.tell(f"    {outcome}: {', '.join(sorted(map(_words_for, self.view().replicas))) or 'no replica'}")
        return outcome

    def _call(self, call):
        fleet, host, label, request = self.fleet, call.host, call.label, call.request
        self._say(f"[{host}] {label}")
        if self.kill_before and self.kill_before in label:
            self.kill_before = None
            self._inflict("kill", host, label, request)
        self._calls_before_fault -= "orders" in request
        if self._fault and self._calls_before_fault < 0 and "orders" in request and host not in fleet.silent:
            fault, self._fault = self._fault, None
            self._inflict(fault, host, label, request)
        reply, self._failing_order = fleet.answer(call), None
        self._referee.after_call(self.view())
        if self._dying:
            self._kill_host(host)
        return fleet.silent.get(host, reply)

    def _inflict(self, fault, host, label, request):
        if fault == "kill":
            self.tell(f"    The run is killed before it can {label} on {host}.")
            raise driver.Killed
        if fault == "order" and request["orders"]["orders"]:
            self._failing_order = order = json.loads(json.dumps(self.chance.choice(request["orders"]["orders"])))
            service, action = order["service"], order["action"]
            self.tell(f"    The order '{action}' of {service} fails on {host}, in the call to {label}.")
            self._referee.after_fault(self.view(), service=service)
        elif fault == "host":
            self.tell(f"    {host} dies before it can {label}.")
            self._kill_host(host)
        elif fault == "reply":
            self.tell(f"    {host} dies after the call to {label}, and its reply is lost.")
            self._dying = host
        elif fault == "replica":
            self.crash_one_of(self.view().replicas)
            self._referee.after_fault(self.view())

    def _before_order(self, host, order):
        if order["action"] == self.failing_action:
            self._referee.after_fault(self.view(), service=order["service"])
        if order == self._failing_order or order["action"] == self.failing_action:
            raise OrderFails("it went wrong")

    def _kill_host(self, host):
        self._dying = None
        self.fleet.kill_host(host)
        self._referee.after_fault(self.view(), host=host)

    def crash_one_of(self, replicas):
        victims = [replica for replica in replicas if replica.answers and not replica.is_foreign]
        if victims:
            victim = self.chance.choice(sorted(victims, key=str))
            self.fleet.containers[self.chance.choice(victim.hosts), victim.name].running = False
            self.tell(f"The container of {victim} stops.")

    def _say(self, text):
        if self._is_verbose:
            self.story += [f"        {line}" for line in text.splitlines() if line]


def _new_fleet(inventory, chance):
    """No host has the image yet. An engine behaves as the name of its release says."""
    fleet, load_seconds = (
        SimulatedFleet(len(inventory.hosts), len(inventory.gateway_hosts)),
        chance.choice((1, 1, 8, 25)),
    )
    fleet.load_seconds, fleet.request_seconds = lambda spec: load_seconds, chance.choice((0, 5, 5))
    fleet.crashes = lambda spec: flaw_of(release_of(spec)) == CRASHES
    fleet.is_rejected = lambda spec: flaw_of(release_of(spec)) == GARBLED
    fleet.token_ms = lambda spec: 200 if flaw_of(release_of(spec)) == SLOW else 20
    fleet.registry[IMAGE] = "build-01"
    for seen in fleet.seen.values():
        seen["images"][IMAGE] = None
    return fleet


def _words_for(replica):
    """Such as "chat-npu-1-0 on npu-3 (2-slow, stopped)"."""
    is_at_home = replica.is_foreign or all(host in replica.name for host in replica.hosts)
    notes = [replica.version.release] if replica.version else []
    notes += [] if replica.answers else ["not answering" if replica.runs else "stopped"]
    return f"{replica.name if is_at_home else replica}" + (f" ({', '.join(notes)})" if notes else "")
