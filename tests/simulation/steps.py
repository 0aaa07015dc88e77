"""The steps of which sequences are made: what operators do, and what goes wrong between their runs."""

from dataclasses import replace

from ..unit.hosts_in_memory import UNREACHABLE
from .inventory import DEVICES_PER_HOST, IMAGE, Command, devices_of
from .scene import Scene
from .view import CRASHES, GARBLED, SLOW, flaw_of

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


class Steps(Scene):
    def __init__(self, inventory, chance, is_verbose):
        super().__init__(inventory, chance, is_verbose)
        self._last_number = 1
        # By served name, the releases that the inventory has had.
        self._releases = {name: ["1"] for name in inventory.services}

    def begin(self):
        inventory, chance = self.inventory, self.chance
        for service in inventory.services.values():
            if service.hosts and not (service.is_split or service.replicas) and chance.random() < 0.2:
                self._start_by_hand(service)
        proxies = f", {len(inventory.gateway_hosts)} gateway hosts" + (
            " with the endpoint" if inventory.team_key else ""
        )
        self.tell(f"The fleet has {len(inventory.hosts)} hosts{proxies}.")
        self.story += [f"It has the service {service}." for service in self.inventory.services.values()]
        is_taken_over = any(service.replaces for service in self.inventory.services.values())
        self.run(Command(), may_go_wrong=is_taken_over or chance.random() < 0.2)

    def _start_by_hand(self, service):
        width, names = max(service.size // DEVICES_PER_HOST, 1), []
        for at in range(0, len(service.hosts), width):
            for first in range(0, DEVICES_PER_HOST, service.size):
                names.append(f"old-{service.name}-{len(names)}")
                devices = range(first, min(first + service.size, DEVICES_PER_HOST))
                self.fleet.start_by_hand(names[-1], service.hosts[at : at + width], devices, [8000 + first])
        release = self.chance.choice(("1", "1", f"1-{CRASHES}"))
        self.inventory = self.inventory.with_service(service, replaces=tuple(names), release=release)

    def take_a_step(self):
        (kind,) = self.chance.choices(list(_WEIGHTS), list(_WEIGHTS.values()))
        getattr(self, f"_{kind}")(self.chance.choice(list(self.inventory.services.values())))

    def settle(self):
        """All faults stop, and the operator mends the inventory."""
        self._end_all_trouble()
        for service in self.inventory.services.values():
            if flaw_of(service.release):
                self._edit(service, release=self._new_release(service))
        self.run(Command(switches=("prune", "allow_downtime")), may_go_wrong=False, is_repeated=True)

    # What operators do

    def _update(self, service):
        self._edit(service, release=self._new_release(service))
        self._deploy(service)

    def _update_badly(self, service):
        self._edit(service, release=self._new_release(service, self.chance.choice((CRASHES, GARBLED, SLOW))))
        self._deploy(service)

    def _try_a_canary(self, service):
        names = [replica.name for replica in self._replicas(service) if replica.version]
        if names:
            flaw = self.chance.choice((None, None, GARBLED, SLOW))
            self._edit(service, release=self._new_release(service, flaw))
            self.run(Command(only=self.chance.choice(sorted(names))))

    def _revert(self, service):
        earlier = [release for release in self._releases[service.served_name] if release != service.release]
        if earlier:
            self._edit(service, release=earlier[-1])
            self._deploy(service)

    def _resize(self, service):
        sizes = [size for size in (2, 4, 8) if size != service.size and (service.replicas or size > 2)]
        resized = replace(service, size=self.chance.choice(sizes))
        if service.size <= DEVICES_PER_HOST and self._fits(resized):
            self._edit(service, size=resized.size)
            self._deploy(service, wants_pruning=True)

    def _scale(self, service):
        chance, width = self.chance, 2 if service.is_split or service.size > DEVICES_PER_HOST else 1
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
        if self.chance.random() < 0.4:
            self._update_badly(self.inventory.services[service.served_name])
        self._deploy(self.inventory.services[service.served_name], wants_pruning=True)

    def _move(self, service):
        empty = self._empty_hosts()
        if service.hosts and empty:
            at = self.chance.randrange(len(service.hosts))
            self._edit(service, hosts=(*service.hosts[:at], empty[0], *service.hosts[at + 1 :]))
            moved = self.inventory.services[service.served_name]
            if self.chance.random() < 0.4:
                self._edit(moved, release=self._new_release(moved, self.chance.choice((None, GARBLED, SLOW))))
            self._deploy(moved, wants_pruning=True)

    def _rotate_a_key(self, service):
        keys = [name for name in ("engine_key", "engine_key", "client_key") if getattr(service, name)]
        if keys:
            name = self.chance.choice(keys)
            self._edit(service, **{name: _next_key(getattr(service, name))})
        elif self.inventory.team_key:
            self.inventory = replace(self.inventory, team_key=_next_key(self.inventory.team_key))
            self.tell(f"The operator gives the team the {self.inventory.team_key}.")
        self._deploy(service)

    def _push_an_image(self, service):
        self.fleet.registry[IMAGE] = build = f"build-{self._new_number():02}"
        self.tell(f"Somebody pushes {build} to the image's tag.")
        self.chance.choice((self._scale, self._scale, self._deploy, self._update))(service)

    def _deploy(self, service, wants_pruning=False):
        chance, fleet = self.chance, self.fleet
        is_troubled = fleet.silent or self.view().alarms or self.inventory.maintenance or self.inventory.disabled
        shares = {
            "prune": 0.8 if wants_pruning else 0.3,
            "failover": 0.5 if is_troubled else 0.03,
            "failback": 0.3 if service.spares else 0,
            "allow_downtime": 0.1,
        }
        switches = tuple(switch for switch, share in shares.items() if chance.random() < share)
        if "failover" in switches:
            switches = tuple(switch for switch in switches if switch != "failback")
        hosts, scope = self.inventory.hosts, chance.random()
        limit = tuple(sorted(chance.sample(hosts, chance.randrange(1, len(hosts))))) if scope < 0.07 else None
        command = Command("deploy", service.name if scope > 0.85 else None, limit, switches)
        outcome = self.run(command, is_repeated=chance.random() < 0.15)
        if not outcome.is_success and chance.random() < 0.5:
            self.run(command)

    def _restart(self, service):
        self.run(Command("restart", self.chance.choice((service.name, None))))

    def _stop(self, service):
        names = sorted(replica.name for replica in self._replicas(service) if not replica.is_foreign)
        self.run(Command("stop", self.chance.choice((service.name, *names[:2]))))

    def _roll_back(self, service):
        if len(self._releases[service.served_name]) == 1:
            self._update(service)
        outcome = self.run(Command("rollback", service.name))
        if self.chance.random() < (0.2 if outcome.is_success else 0.6):
            self.run(Command("rollback", service.name))

    def _maintain(self, service):
        host = self.chance.choice(self._hosts_of(service))
        self.inventory = replace(self.inventory, maintenance=self.inventory.maintenance | {host})
        self.tell(f"The operator puts {host} in maintenance.")
        self._deploy(service)

    def _disable_a_device(self, service):
        host, device = self._a_device_of(service)
        self.inventory = replace(self.inventory, disabled=self.inventory.disabled | {(host, device)})
        self.tell(f"The operator disables device {device} of {host}.")
        self._deploy(service)

    def _mend(self, service):
        self._end_all_trouble()
        self._deploy(service)

    def _end_all_trouble(self):
        for host in list(self.fleet.silent):
            self.fleet.bring_back(host)
        for host, device in self.view().alarms:
            self.fleet.device(host, device)["health"] = "OK"
        self.inventory = replace(self.inventory, maintenance=frozenset(), disabled=frozenset())
        self.tell("All hosts and devices are well again, and none is withdrawn.")

    # What goes wrong between runs

    def _lose_a_host(self, service):
        chance = self.chance
        host = chance.choice((*self._hosts_of(service) * 3, *self.inventory.gateway_hosts))
        if host in self.inventory.hosts and host not in self.fleet.silent and chance.random() < 0.25:
            self.fleet.silent[host] = UNREACHABLE
            self.tell(f"The controller can no longer reach {host}, which serves on.")
        else:
            self.fleet.kill_host(host)
            self.tell(f"{host} dies.")
        chance.choice((self._deploy, self._deploy, self._update, self._roll_back))(service)

    def _raise_an_alarm(self, service):
        host, device = self._a_device_of(service)
        self.fleet.device(host, device)["health"] = "Alarm"
        self.tell(f"Device {device} of {host} has an alarm. What runs on it serves on, and nothing can start.")
        self.chance.choice((self._deploy, self._restart, self._update))(service)

    def _lose_a_replica(self, service):
        self.crash_one_of(self._replicas(service))
        self.chance.choice((self._deploy, self._restart, self._update))(service)

    def _misjudge(self, service):
        names = [replica.name for replica in self._replicas(service) if self.chance.random() < 0.8]
        self.fleet.misjudged = set(names)
        self.tell(f"In the next run, the probes of {', '.join(names) or 'no replica'} fail, although all is well.")
        self.chance.choice((self._deploy, self._deploy, self._restart, self._update))(service)

    # What the operator knows

    def _edit(self, service, **changes):
        self.inventory = self.inventory.with_service(self.inventory.services[service.served_name], **changes)
        words = (f"{key} to {'+'.join(value) if isinstance(value, tuple) else value}" for key, value in changes.items())
        self.tell(f"The operator sets {service.name}'s {' and '.join(words)}.")

    def _new_number(self):
        self._last_number += 1
        return self._last_number

    def _new_release(self, service, flaw=None):
        release = f"{self._new_number()}-{flaw}" if flaw else str(self._new_number())
        self._releases[service.served_name].append(release)
        return release

    def _replicas(self, service):
        return [replica for replica in self.view().replicas if replica.service == service.name]

    def _hosts_of(self, service):
        return sorted({host for replica in self._replicas(service) for host in replica.hosts} or self.inventory.hosts)

    def _a_device_of(self, service):
        devices = {device for replica in self._replicas(service) for device in devices_of(replica)}
        return self.chance.choice(sorted(devices) or [(self.inventory.hosts[0], 0)])

    def _empty_hosts(self):
        """Those on which nothing runs, and which no service names or needs."""
        services = self.inventory.services.values()
        used = {host for replica in self.view().replicas for host in replica.hosts}
        used |= {host for service in services for host in (*service.hosts, *service.spares)}
        spare_room = self._unclaimed_devices(self.inventory) // DEVICES_PER_HOST
        return [host for host in self.inventory.hosts if host not in used][:spare_room]

    def _fits(self, service):
        is_inside = not service.hosts or (service.replicas or 0) * service.size <= len(service.hosts) * DEVICES_PER_HOST
        return is_inside and self._unclaimed_devices(self.inventory.with_service(service)) >= 0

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
