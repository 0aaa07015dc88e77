"""A fleet, its inventory and its referee. Runs are made here, with a fault in some, and all is told as a story."""

from . import driver
from .hosts import FaultyFleet
from .referee import Referee

# Longer than a lock lasts, and than any load.
_PAUSE_SECONDS = 600
_FAULTS = ("kill",) * 5 + ("order",) * 3 + ("host", "reply", "replica")
_SHARE_OF_RUNS_WITH_A_FAULT = 0.3
_MEAN_CALLS_BEFORE_A_FAULT = 8


class Scene:
    def __init__(self, inventory, chance, is_verbose):
        self.inventory, self.chance, self.story = inventory, chance, []
        self.fleet = FaultyFleet(len(inventory.hosts), len(inventory.gateway_hosts))
        load_seconds = chance.choice((1, 1, 8, 25))
        self.fleet.load_seconds, self.fleet.request_seconds = lambda spec: load_seconds, chance.choice((0, 5, 5))
        self._referee, self._is_verbose = Referee(), is_verbose
        # The fault that is to come in this run, after how many more calls, and the host whose reply is to be lost.
        self._fault, self._calls_before_fault, self._dying = None, 0, None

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
        fleet.now += _PAUSE_SECONDS
        for service in inventory.services.values():
            fleet.client_keys.update(inventory.addresses_of(service).values())
        self.tell(f"$ {command}")
        self._referee.begin(command, inventory, fleet.view(), fleet.misjudged)
        outcome = driver.play(fleet, inventory, command, self.chance, self._call, self._say)
        fleet.misjudged = set()
        self.tell(f"    {outcome}: {', '.join(sorted(map(_words_for, fleet.view().replicas))) or 'no replica'}")
        return outcome

    def _call(self, host, label, request, secrets):
        fleet = self.fleet
        self._say(f"[{host}] {label}")
        self._calls_before_fault -= "orders" in request
        if self._fault and self._calls_before_fault < 0 and host not in fleet.silent:
            fault, self._fault = self._fault, None
            self._inflict(fault, host, label, request)
        reply = fleet.reply(host, request, secrets)
        self._referee.after_call(fleet.view())
        if self._dying:
            self._kill_host(host)
        return fleet.silent.get(host, reply)

    def _inflict(self, fault, host, label, request):
        if fault == "kill":
            self.tell(f"    The run is killed before it can {label} on {host}.")
            raise driver.Killed
        if fault == "order" and (order := self.fleet.fail_an_order(request, self.chance)):
            service, action = order
            self.tell(f"    The order '{action}' of {service} fails on {host}, in the call to {label}.")
            self._referee.after_fault(self.fleet.view(), service=service)
        elif fault == "host":
            self.tell(f"    {host} dies before it can {label}.")
            self._kill_host(host)
        elif fault == "reply":
            self.tell(f"    {host} dies after the call to {label}, and its reply is lost.")
            self._dying = host
        elif fault == "replica":
            self.crash_one_of(self.fleet.view().replicas)
            self._referee.after_fault(self.fleet.view())

    def _kill_host(self, host):
        self._dying = None
        self.fleet.kill_host(host)
        self._referee.after_fault(self.fleet.view(), host=host)

    def crash_one_of(self, replicas):
        victims = [replica for replica in replicas if replica.answers and not replica.is_foreign]
        if victims:
            victim = self.chance.choice(sorted(victims, key=str))
            self.fleet.crash(victim.name, self.chance.choice(victim.hosts))
            self.tell(f"The container of {victim} stops.")

    def _say(self, text):
        if self._is_verbose:
            self.story += [f"        {line}" for line in text.splitlines() if line]


def _words_for(replica):
    """Such as "chat-npu-1-0 on npu-3 (2-slow, stopped)"."""
    is_at_home = replica.is_foreign or all(host in replica.name for host in replica.hosts)
    notes = [replica.version.release] if replica.version else []
    notes += [] if replica.answers else ["not answering" if replica.runs else "stopped"]
    return f"{replica.name if is_at_home else replica}" + (f" ({', '.join(notes)})" if notes else "")
