"""One seeded sequence of what an operator does and what goes wrong, told as a story.

Each step has a generator of its own. So steps can be left out, to find the shortest story that still breaks a rule.
"""

import traceback
from contextlib import suppress
from dataclasses import replace
from random import Random

from . import driver
from .fleets import draw_inventory
from .hosts import FaultyFleet
from .inventory import DEVICES_PER_HOST, Command, devices_of
from .referee import Referee
from .rules import RuleBroken
from .view import CRASHES, GARBLED, SLOW, flaw_of

STEPS = 8
# Longer than a lock lasts, and than any load.
_PAUSE_SECONDS = 600
# By each kind of step, how often it is drawn.
_WEIGHTS = {
    "update": 14,
    "update_badly": 10,
    "try_a_canary": 4,
    "revert": 2,
    "resize": 2,
    "scale": 8,
    "rename": 4,
    "move": 3,
    "rotate_a_key": 8,
    "push_an_image": 4,
    "deploy": 8,
    "restart": 5,
    "stop": 2,
    "roll_back": 12,
    "maintain": 6,
    "disable_a_device": 3,
    "lose_a_host": 6,
    "raise_an_alarm": 3,
    "lose_a_replica": 2,
    "misjudge": 3,
    "mend": 6,
}
_FAULTS = ("kill",) * 5 + ("order",) * 3 + ("host", "reply", "replica")
_SHARE_OF_RUNS_WITH_A_FAULT = 0.3


class Sequence:
    def __init__(self, seed, steps=range(STEPS), is_verbose=False):
        self._seed, self._steps, self._is_verbose = seed, steps, is_verbose
        self._chance = chance = Random(seed)
        self._inventory = draw_inventory(chance)
        self._fleet = FaultyFleet(len(self._inventory.hosts), len(self._inventory.gateway_hosts))
        load_seconds = chance.choice((1, 1, 8, 25))
        self._fleet.load_seconds, self._fleet.request_seconds = lambda spec: load_seconds, chance.choice((0, 5, 5))
        self._referee = Referee()
        self._last_number = 1
        # By served name, the releases that the inventory has had.
        self._releases = {name: ["1"] for name in self._inventory.services}
        self.story = []

    def play(self):
        """Returns the rule that was broken, or None. A crash of the product counts as rule 0."""
        try:
            self._begin()
            for step in self._steps:
                self._chance = chance = Random(f"{self._seed} {step}")
                (kind,) = chance.choices(list(_WEIGHTS), list(_WEIGHTS.values()))
                getattr(self, f"_{kind}")(chance.choice(list(self._inventory.services.values())))
            self._chance = Random(f"{self._seed} end")
            self._settle()
        except RuleBroken as broken:
            self.story.append(f"BROKEN: {broken}")
            return broken.rule
        except Exception:
            self.story.append(f"CRASHED: {traceback.format_exc(limit=-4)}")
            return 0
        return None

    def _begin(self):
        inventory, chance = self._inventory, self._chance
        for service in inventory.services.values():
            if service.hosts and not (service.is_split or service.replicas) and chance.random() < 0.2:
                self._start_by_hand(service)
        proxies = f", {len(inventory.gateway_hosts)} gateway hosts" + (
            " with the endpoint" if inventory.team_key else ""
        )
        self.story.append(f"The fleet has {len(inventory.hosts)} hosts{proxies}.")
        self.story += [f"It has the service {service}." for service in self._inventory.services.values()]
        is_taken_over = any(service.replaces for service in self._inventory.services.values())
        self._run(Command(), may_go_wrong=is_taken_over or chance.random() < 0.2)

    def _start_by_hand(self, service):
        width, names = max(service.size // DEVICES_PER_HOST, 1), []
        for at in range(0, len(service.hosts), width):
            for first in range(0, DEVICES_PER_HOST, service.size):
                names.append(f"old-{service.name}-{len(names)}")
                devices = range(first, min(first + service.size, DEVICES_PER_HOST))
                self._fleet.start_by_hand(names[-1], service.hosts[at : at + width], devices, [8000 + first])
        release = self._chance.choice(("1", "1", f"1-{CRASHES}"))
        self._inventory = self._inventory.with_service(service, replaces=tuple(names), release=release)

    def _settle(self):
        """All faults stop, and the operator mends the inventory."""
        self.story.append("All faults stop, and no host or device is withdrawn any more.")
        for host in list(self._fleet.silent):
            self._fleet.bring_back(host)
        self._fleet.alarms.clear()
        self._inventory = replace(self._inventory, maintenance=frozenset(), disabled=frozenset())
        for service in self._inventory.services.values():
            if flaw_of(service.release):
                self._edit(service, release=self._new_release(service))
        self._run(Command(switches=("prune", "allow_downtime")), may_go_wrong=False, is_repeated=True)

    # What operators do

    def _update(self, service):
        self._edit(service, release=self._new_release(service))
        self._deploy(service)

    def _update_badly(self, service):
        self._edit(service, release=self._new_release(service, self._chance.choice((CRASHES, GARBLED, SLOW))))
        self._deploy(service)

    def _try_a_canary(self, service):
        names = [replica.name for replica in self._replicas(service) if replica.version]
        if names:
            flaw = self._chance.choice((None, None, GARBLED, SLOW))
            self._edit(service, release=self._new_release(service, flaw))
            self._run(Command(only=self._chance.choice(sorted(names))))

    def _revert(self, service):
        earlier = [release for release in self._releases[service.served_name] if release != service.release]
        if earlier:
            self._edit(service, release=earlier[-1])
            self._deploy(service)

    def _resize(self, service):
        sizes = [size for size in (2, 4, 8) if size != service.size and (service.replicas or size > 2)]
        resized = replace(service, size=self._chance.choice(sizes))
        if service.size <= DEVICES_PER_HOST and self._fits(resized):
            self._edit(service, size=resized.size)
            self._deploy(service, wants_pruning=True)

    def _scale(self, service):
        chance, width = self._chance, 2 if service.is_split or service.size > DEVICES_PER_HOST else 1
        if service.replicas is not None:
            replicas = max(service.replicas + chance.choice((-2, -1, -1, 1, 1, 2)), chance.choice((0, 1, 1, 1)))
            if replicas != service.replicas and self._fits(replace(service, replicas=replicas)):
                self._edit(service, replicas=replicas)
        elif len(empty := self._empty_hosts()) >= width and chance.random() < 0.6:
            self._edit(service, hosts=(*service.hosts, *empty[:width]))
        elif len(service.hosts) > width:
            self._edit(service, hosts=service.hosts[:-width])
        self._deploy(service, wants_pruning=True)

    def _rename(self, service):
        self._edit(service, name=f"{service.served_name}{self._new_number()}")
        if self._chance.random() < 0.4:
            self._update_badly(self._inventory.services[service.served_name])
        self._deploy(self._inventory.services[service.served_name], wants_pruning=True)

    def _move(self, service):
        empty = self._empty_hosts()
        if service.hosts and empty:
            at = self._chance.randrange(len(service.hosts))
            self._edit(service, hosts=(*service.hosts[:at], empty[0], *service.hosts[at + 1 :]))
            moved = self._inventory.services[service.served_name]
            if self._chance.random() < 0.4:
                self._edit(moved, release=self._new_release(moved, self._chance.choice((None, GARBLED, SLOW))))
            self._deploy(moved, wants_pruning=True)

    def _rotate_a_key(self, service):
        keys = [name for name in ("engine_key", "engine_key", "client_key") if getattr(service, name)]
        if keys:
            name = self._chance.choice(keys)
            self._edit(service, **{name: _next_key(getattr(service, name))})
        elif self._inventory.team_key:
            self._inventory = replace(self._inventory, team_key=_next_key(self._inventory.team_key))
            self.story.append(f"The operator gives the team the {self._inventory.team_key}.")
        self._deploy(service)

    def _push_an_image(self, service):
        self._fleet.newest_build = f"build-{self._new_number()}"
        self.story.append(f"Somebody pushes {self._fleet.newest_build} to the image's tag.")
        self._chance.choice((self._scale, self._scale, self._deploy, self._update))(service)

    def _deploy(self, service, wants_pruning=False):
        chance, fleet = self._chance, self._fleet
        is_troubled = fleet.silent or fleet.alarms or self._inventory.maintenance or self._inventory.disabled
        shares = {
            "prune": 0.8 if wants_pruning else 0.3,
            "failover": 0.5 if is_troubled else 0.03,
            "failback": 0.3 if service.spares else 0,
            "allow_downtime": 0.1,
        }
        switches = tuple(switch for switch, share in shares.items() if chance.random() < share)
        if "failover" in switches:
            switches = tuple(switch for switch in switches if switch != "failback")
        hosts, scope = self._inventory.hosts, chance.random()
        limit = tuple(sorted(chance.sample(hosts, chance.randrange(1, len(hosts))))) if scope < 0.07 else None
        command = Command("deploy", service.name if scope > 0.85 else None, limit, switches)
        outcome = self._run(command, is_repeated=chance.random() < 0.15)
        if not outcome.is_success and chance.random() < 0.5:
            self._run(command)

    def _restart(self, service):
        self._run(Command("restart", self._chance.choice((service.name, None))))

    def _stop(self, service):
        names = sorted(replica.name for replica in self._replicas(service) if not replica.is_foreign)
        self._run(Command("stop", self._chance.choice((service.name, *names[:2]))))

    def _roll_back(self, service):
        if len(self._releases[service.served_name]) == 1:
            self._update(service)
        outcome = self._run(Command("rollback", service.name))
        if self._chance.random() < (0.2 if outcome.is_success else 0.6):
            self._run(Command("rollback", service.name))

    def _maintain(self, service):
        host = self._chance.choice(self._hosts_of(service))
        self._inventory = replace(self._inventory, maintenance=self._inventory.maintenance | {host})
        self.story.append(f"The operator puts {host} in maintenance.")
        self._deploy(service)

    def _disable_a_device(self, service):
        host, device = self._a_device_of(service)
        self._inventory = replace(self._inventory, disabled=self._inventory.disabled | {(host, device)})
        self.story.append(f"The operator disables device {device} of {host}.")
        self._deploy(service)

    def _mend(self, service):
        for host in list(self._fleet.silent):
            self._fleet.bring_back(host)
        self._fleet.alarms.clear()
        self._inventory = replace(self._inventory, maintenance=frozenset(), disabled=frozenset())
        self.story.append("All hosts and devices are well again, and none is withdrawn.")
        self._deploy(service)

    # What goes wrong between runs

    def _lose_a_host(self, service):
        chance = self._chance
        host = chance.choice((*self._hosts_of(service) * 3, *self._inventory.gateway_hosts))
        if host in self._inventory.hosts and host not in self._fleet.silent and chance.random() < 0.25:
            self._fleet.cut_off(host)
            self.story.append(f"The controller can no longer reach {host}, which serves on.")
        else:
            self._fleet.kill_host(host)
            self.story.append(f"{host} dies.")
        chance.choice((self._deploy, self._deploy, self._update, self._roll_back))(service)

    def _raise_an_alarm(self, service):
        host, device = self._a_device_of(service)
        self._fleet.alarms.add((host, device))
        self.story.append(f"Device {device} of {host} has an alarm. What runs on it serves on, and nothing can start.")
        self._chance.choice((self._deploy, self._restart, self._update))(service)

    def _lose_a_replica(self, service):
        self._crash_a_replica(self._replicas(service))
        self._chance.choice((self._deploy, self._restart, self._update))(service)

    def _misjudge(self, service):
        names = [replica.name for replica in self._replicas(service) if self._chance.random() < 0.8]
        self._fleet.misjudged = set(names)
        self.story.append(
            f"In the next run, the probes of {', '.join(names) or 'no replica'} fail, although all is well."
        )
        self._chance.choice((self._deploy, self._deploy, self._restart, self._update))(service)

    def _crash_a_replica(self, replicas):
        victims = [replica for replica in replicas if replica.answers and not replica.is_foreign]
        if victims:
            victim = self._chance.choice(sorted(victims, key=str))
            self._fleet.crash(victim.name, self._chance.choice(victim.hosts))
            self.story.append(f"The container of {victim} stops.")

    # A run, and what goes wrong in it

    def _run(self, command, may_go_wrong=True, is_repeated=False):
        fleet, chance, referee = self._fleet, self._chance, self._referee
        fleet.now += _PAUSE_SECONDS
        fleet.client_keys |= {
            key for s in self._inventory.services.values() for key in self._inventory.addresses_of(s).values()
        }
        has_fault = may_go_wrong and chance.random() < _SHARE_OF_RUNS_WITH_A_FAULT
        self._fault, self._calls_until_fault = has_fault and chance.choice(_FAULTS), int(chance.expovariate(1 / 8))
        self.story.append(f"$ {command}")
        was_calm = not fleet.misjudged and not self._fault
        referee.begin(command, self._inventory, fleet.view(), fleet.misjudged)
        outcome = driver.play(fleet, self._inventory, command, chance, self._before_call, self._after_call, self._say)
        fleet.misjudged = set()
        self.story.append(f"    {outcome}; {self._summary()}")
        referee.end(outcome)
        if is_repeated and outcome.is_success and was_calm:
            fleet.now += _PAUSE_SECONDS
            self.story.append(f"$ {command}")
            referee.begin(command, self._inventory, fleet.view(), ())
            again = driver.play(fleet, self._inventory, command, chance, self._before_call, self._after_call, self._say)
            referee.require_no_change(again)
            self.story.pop()
        return outcome

    def _before_call(self, host, label, request):
        fleet, fault = self._fleet, self._fault
        self._say(f"[{host}] {label}")
        self._calls_until_fault -= "orders" in request
        if not fault or self._calls_until_fault >= 0 or host in fleet.silent:
            return
        self._fault = None
        if fault == "kill":
            self.story.append(f"    The run is killed before it can {label} on {host}.")
            raise driver.Killed
        if fault == "order" and (failing := fleet.fail_an_order(request, self._chance)):
            self.story.append(f"    The order '{failing[1]}' of {failing[0]} fails on {host}, in the call to {label}.")
            self._referee.after_fault(fleet.view(), service=failing[0])
        elif fault == "host":
            self.story.append(f"    {host} dies before it can {label}.")
            fleet.kill_host(host)
            self._referee.after_fault(fleet.view(), host=host)
        elif fault == "reply":
            self.story.append(f"    {host} dies after the call to {label}, and its reply is lost.")
            self._dying = host
        elif fault == "replica":
            self._crash_a_replica(fleet.view().replicas)
            self._referee.after_fault(fleet.view())

    _dying = None

    def _after_call(self):
        self._referee.after_call(self._fleet.view())
        if self._dying:
            self._fleet.kill_host(self._dying)
            self._referee.after_fault(self._fleet.view(), host=self._dying)
            self._dying = None

    def _say(self, text):
        if self._is_verbose:
            self.story += [f"        {line}" for line in text.splitlines() if line]

    def _summary(self):
        def words(replica):
            state = "" if replica.answers else ", not answering" if replica.runs else ", stopped"
            where = (
                ""
                if replica.is_foreign or len(replica.hosts) == 1 and replica.hosts[0] in replica.name
                else f" on {'+'.join(replica.hosts)}"
            )
            return f"{replica.name}{where} ({replica.version.release if replica.version else '-'}{state})"

        return ", ".join(sorted(map(words, self._fleet.view().replicas))) or "no replica"

    # What the operator knows

    def _edit(self, service, **changes):
        self._inventory = self._inventory.with_service(self._inventory.services[service.served_name], **changes)
        words = (f"{key} to {'+'.join(value) if isinstance(value, tuple) else value}" for key, value in changes.items())
        self.story.append(f"The operator sets {service.name}'s {' and '.join(words)}.")

    def _new_number(self):
        self._last_number += 1
        return self._last_number

    def _new_release(self, service, flaw=None):
        release = f"{self._new_number()}-{flaw}" if flaw else str(self._new_number())
        self._releases[service.served_name].append(release)
        return release

    def _replicas(self, service):
        return [replica for replica in self._fleet.view().replicas if replica.service == service.name]

    def _hosts_of(self, service):
        return sorted({host for replica in self._replicas(service) for host in replica.hosts} or self._inventory.hosts)

    def _a_device_of(self, service):
        devices = {device for replica in self._replicas(service) for device in devices_of(replica)}
        return self._chance.choice(sorted(devices) or [(self._inventory.hosts[0], 0)])

    def _empty_hosts(self):
        """Those on which nothing runs, and which no service names or needs."""
        services = self._inventory.services.values()
        used = {host for replica in self._fleet.view().replicas for host in replica.hosts}
        used |= {host for service in services for host in (*service.hosts, *service.spares)}
        spare_room = self._unclaimed_devices(self._inventory) // DEVICES_PER_HOST
        return [host for host in self._inventory.hosts if host not in used][:spare_room]

    def _fits(self, service):
        is_inside = not service.hosts or (service.replicas or 0) * service.size <= len(service.hosts) * DEVICES_PER_HOST
        return is_inside and self._unclaimed_devices(self._inventory.with_service(service)) >= 0

    @staticmethod
    def _unclaimed_devices(inventory):
        claims = (
            len((*service.hosts, *service.spares)) * DEVICES_PER_HOST or service.replicas * service.size
            for service in inventory.services.values()
        )
        return len(inventory.hosts) * DEVICES_PER_HOST - sum(claims)


def _next_key(key):
    stem, _, number = key.rpartition("-")
    return f"{stem}-{int(number) + 1}"


def shortest_steps(seed, rule):
    """Leaves out each step without which the same rule is still broken."""
    steps = list(range(STEPS))
    for step in reversed(range(STEPS)):
        fewer = [other for other in steps if other != step]
        if Sequence(seed, fewer).play() == rule:
            steps = fewer
    return steps


def story_of(seed, steps, is_verbose=False):
    sequence = Sequence(seed, steps, is_verbose)
    sequence.play()
    again = f".venv/bin/python -m tests.simulation {seed} --steps {','.join(map(str, steps)) or 'none'} --verbose"
    return "\n".join([*sequence.story, f"To see every call: {again}"])
