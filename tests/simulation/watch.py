"""What the referee knows of one served name: from earlier runs, and from the run that it is watching."""

from collections import defaultdict
from dataclasses import dataclass, field

from .budget import Budget
from .inventory import DEVICES_PER_HOST, devices_of, uses_any
from .versions import Versions
from .view import CRASHES, GARBLED, ROUTER, SLOW, flaw_of

ENDPOINT = "ascend_endpoint"
# What a fault during a run has hit.
A_HOST, A_REPLICA, AN_ORDER = "a host", "a replica", "an order"


@dataclass
class ServiceMemory:
    # The names that the service has had.
    names: set = field(default_factory=set)
    versions: Versions = field(default_factory=Versions)
    # The keys that were in force after the last run with exit code 0, and those that they have replaced.
    keys: set = field(default_factory=set)
    replaced_keys: set = field(default_factory=set)
    # The places of the replicas that clients have had.
    has_served: set = field(default_factory=set)
    # By version, the hosts on which it has run.
    hosts_of: dict = field(default_factory=lambda: defaultdict(set))


class ServiceWatch:
    def __init__(self, service, memory, command, inventory, view, misjudged):
        if memory.names and service.name not in memory.names:
            memory.versions.note_rename()
        memory.names.add(service.name)
        self.service, self.memory, self.versions = service, memory, memory.versions
        self.command, self.inventory = command, inventory
        # The fleet, the service's replicas and their versions when the run began.
        self.first, self.before = view, self.replicas(view)
        self.present = {replica.version for replica in self.before if replica.version}
        for replica in self.before:
            memory.hosts_of[replica.version].update(replica.hosts)
        self.misjudged = {replica.name for replica in self.before if replica.name in misjudged}
        self.is_selected = command.only in (None, service.name, *(replica.name for replica in self.before))
        self.is_whole = command.only in (None, service.name) and not command.limit
        self.faults, self.started_versions = [], set()
        # Each host and device that could not be had at some time of the run.
        self.taken = set(view.alarms)
        self.note_devices(view)
        self.rollback_targets, self.must_roll_back = set(), False
        if self.is_selected and command.job == "deploy":
            self.versions.before_deploy(service, view.newest_build)
        if self.is_selected and command.job == "rollback":
            self.rollback_targets, self.must_roll_back = self.versions.rollback_targets(service, self.present)
            # A version that is only on hosts which the run does not see, or only in a failed start, need not count.
            standing = (replica for replica in self.before if replica.runs or replica.is_verified)
            standing = (replica for replica in standing if replica.runs or not inventory.is_withdrawn(replica))
            visible = {replica.version for replica in standing if self.reaches(replica)} - {None}
            self.rollback_targets |= self.versions.rollback_targets(service, visible or self.present)[0]
        # The sizes that its replicas may have after the run.
        self.sizes = {version.size for version in self.rollback_targets} or self.versions.sizes(service)
        self.is_regrouped = len(self.sizes | {version.size for version in self.present}) > 1
        self._escapes_the_gate = self._no_gate_can_judge()
        self.budget = Budget(service, inventory, self.sizes, self.usable(view), view, memory.has_served, command.limit)

    @property
    def is_to_serve(self):
        return self.command.job != "stop"

    def replicas(self, view):
        return [replica for replica in view.replicas if replica.service in self.memory.names]

    def gateways(self, view):
        return [gateway for gateway in view.gateways if gateway.service in self.memory.names]

    def usable(self, view):
        return [replica for replica in self.replicas(view) if not self.is_barred(replica.version)]

    def is_barred(self, version):
        """Whether the version must be kept from clients."""
        if not version or not version.flaw or version.release in self.versions.accepted:
            return False
        if self.service.gate is False:
            return version.flaw == CRASHES
        return version.flaw == CRASHES or not (self._escapes_the_gate and version.release == self.service.release)

    def _no_gate_can_judge(self):
        """Whether the gate has no old version with which to compare the inventory's."""
        service, flaw = self.service, flaw_of(self.service.release)
        engines = [replica for replica in self.before if replica.version]
        older = [replica for replica in engines if replica.version.release != service.release]
        if any(replica.version.flaw == flaw and replica.runs for replica in older):
            return True
        if flaw == GARBLED:
            return not any(replica.place in self.memory.has_served for replica in older)
        # A run that was killed at the gate has measured the old version already.
        was_measured = any(replica.runs for replica in engines if replica not in older)
        samples = (replica for replica in older if replica.answers and replica.is_verified)
        can_measure = any(self.reaches(replica) and replica.name not in self.misjudged for replica in samples)
        is_comparable = all(replica.version.size == service.size for replica in older)
        return flaw == SLOW and not (is_comparable and (can_measure or was_measured))

    def is_wanted(self, version):
        if self.command.job == "rollback":
            return version in self.rollback_targets
        return self.versions.is_wanted(version, self.service, self.first.newest_build)

    def reaches(self, replica):
        """Whether the run was asked to work on the replica, and can."""
        is_named = self.command.only in (None, self.service.name, replica.name)
        is_in_limit = not self.command.limit or set(replica.hosts) <= set(self.command.limit)
        return is_named and is_in_limit and self.first.unseen.isdisjoint(replica.hosts)

    def is_described(self, replica):
        """Whether it has the service's name, and is on hosts that the service may use."""
        service = self.service
        is_allowed = not service.hosts or set(replica.hosts) <= {*service.hosts, *service.spares}
        return replica.service == service.name and is_allowed

    def may_stay(self, replica):
        has_lost_its_place = self.inventory.is_withdrawn(replica) or uses_any(replica, self.first.alarms)
        return self.is_described(replica) and not has_lost_its_place

    def maybe_undescribed(self):
        """The ids of the replicas from before the run of which the inventory may no longer describe some."""
        service, size = self.service, max(self.sizes)
        engines = [replica for replica in self.before if replica.version and (replica.runs or replica.is_verified)]
        is_over = len(engines) > sum(service.count(role, size) for role in service.roles if role != ROUTER)
        return {
            replica.ids
            for replica in self.before
            if not self.is_described(replica) or (replica.version and (is_over or replica.version.size != size))
        }

    @property
    def prunes(self):
        """Whether all that the inventory no longer describes has to go. It may stay while a successor has no place."""
        has_all_places = not (self.first.unseen or self.inventory.maintenance or self.inventory.disabled)
        return "prune" in self.command.switches and self.is_whole and has_all_places

    @property
    def has_room(self):
        """Whether a further replica could have run on devices that stood free for the whole run."""
        return all(self.inventory.room_for(self.service, size, self.taken) for size in self.sizes)

    def note_devices(self, view):
        """A replica that was stopped keeps its place. One that has failed to start does not."""
        self.taken.update(*(devices_of(replica) for replica in view.replicas if replica.runs or replica.is_verified))
        self.taken.update((host, device) for host in view.unseen for device in range(DEVICES_PER_HOST))

    def note_fault(self, before, view, service, host):
        hit = [replica for replica in self.replicas(before) if host in replica.hosts or replica not in view.replicas]
        is_its_order = service in self.memory.names or (service == ENDPOINT and self.inventory.team_key)
        if hit or host in self.hosts or is_its_order:
            self.faults.append(A_HOST if host else A_REPLICA if hit else AN_ORDER)
        self.budget.excuse(len(hit))
        # A replica that fails while it is measured leaves no figures.
        if self.faults and flaw_of(self.service.release) == SLOW:
            self._escapes_the_gate = True
        self.note_devices(view)

    @property
    def hosts(self):
        """All that it uses or may use."""
        service = self.service
        hosts = {*(service.hosts or self.inventory.hosts), *service.spares}
        hosts.update(host for replica in self.before for host in replica.hosts)
        return hosts | {host for host, _ in self.inventory.addresses_of(service)}
