"""Judges every call and every run by seven rules. It knows the inventory and the `FleetView`, and not the product.

1. Clients of a served name lose no more replicas than `max_unavailable`, and no request is cut.
2. No client meets a version that has not passed its gate.
3. Access is always today's. A secret that was replaced never works again, and is kept on no host.
4. Nothing old is deleted until its successor serves. What fails goes back.
5. Exit code 0 means that the fleet is as it was asked to be. What a run was not asked to change stays as it is.
6. When faults stop, one run reaches what is wanted, and the next changes nothing.
7. One service's trouble harms no other.
"""

from collections import defaultdict
from dataclasses import dataclass, field

from .budget import Budget
from .inventory import devices_of, uses_any
from .rules import require
from .versions import Versions
from .view import CRASHES, GARBLED, POOL, ROUTER, SLOW, flaw_of

# The jobs that are to leave a service serving.
_ROLLING = ("deploy", "rollback", "restart")


@dataclass
class _Record:
    """What the referee remembers of one served name from run to run."""

    # The names that its service has had.
    names: set = field(default_factory=set)
    versions: Versions = field(default_factory=Versions)
    # The keys that were in force after a run with exit code 0, and those of them that another has replaced since.
    keys: set = field(default_factory=set)
    replaced_keys: set = field(default_factory=set)
    # The places of the replicas that clients have had.
    has_served: set = field(default_factory=set)


class Referee:
    def __init__(self):
        self._records = defaultdict(_Record)
        self._watches = []

    def begin(self, command, inventory, view, misjudged):
        """`misjudged` has the names of the replicas whose probes will give a false verdict."""
        self._command, self._inventory, self._first, self._view = command, inventory, view, view
        self._had_fault = False
        for name, service in inventory.services.items():
            record = self._records[name]
            if record.names and service.name not in record.names:
                record.versions.note_rename()
            record.names.add(service.name)
        self._watches = [
            _ServiceWatch(service, self._records[name], command, inventory, view, misjudged)
            for name, service in inventory.services.items()
        ]

    def after_call(self, view):
        if view != self._view:
            for watch in self._watches:
                watch.after_call(self._view, view)
        self._view = view

    def after_fault(self, view, service=None, host=None):
        """A fault has hit that service or that host. What clients have lost by it is not the run's doing."""
        for watch in self._watches:
            watch.after_fault(self._view, view, service, host)
        self._view, self._had_fault = view, True

    def end(self, outcome):
        for watch in self._watches:
            watch.end(outcome, self._view)
        is_calm = not (self._had_fault or outcome.was_killed or self._first.unseen or self._first.alarms)
        if is_calm and self._command.job == "deploy" and all(watch.has_no_excuse() for watch in self._watches):
            require(6, outcome.is_success, f"nothing is wrong, and the run {outcome}")

    def require_no_change(self, outcome):
        """For a run that repeats one with exit code 0."""
        require(6, outcome.is_success, f"the same run again {outcome}")
        before, after = set(self._first.replicas), set(self._view.replicas)
        require(6, before == after, f"the same run again changes {_names(before ^ after)}")
        require(6, self._first == self._view, "the same run again changes a gateway or a host's files")


class _ServiceWatch:
    """One served name during one run."""

    def __init__(self, service, record, command, inventory, view, misjudged):
        self._service, self._record, self._versions = service, record, record.versions
        self._command, self._inventory, self._first = command, inventory, view
        self._before = self._own(view)
        self._present = {replica.version for replica in self._before if replica.version}
        self._misjudged = {replica.name for replica in self._before if replica.name in misjudged}
        self._is_selected = command.only in (None, service.name, *(replica.name for replica in self._before))
        self._is_whole = command.only in (None, service.name) and not command.limit
        # The faults that have hit it in this run, the versions that the run has started, and all devices seen in use.
        self._faults, self._started, self._taken = [], set(), set(view.alarms)
        self._targets, self._must_roll_back = set(), False
        if self._is_selected and command.job == "deploy":
            self._versions.before_deploy(service, view.newest_build)
        if self._is_selected and command.job == "rollback":
            self._targets, self._must_roll_back = self._versions.rollback_targets(service, self._present)
        self._sizes = {version.size for version in self._targets} or self._versions.sizes(service)
        self._is_unjudged = self._no_gate_can_judge()
        self._budget = Budget(service, inventory, self._sizes, self._usable(view), view, record.has_served)
        self._note_devices(view)

    def _own(self, view):
        return [replica for replica in view.replicas if replica.service in self._record.names]

    def _usable(self, view):
        """Without those of a version that the gate is to stop."""
        return [replica for replica in self._own(view) if not self._is_barred(replica.version)]

    def _is_barred(self, version):
        if not version or not version.flaw or version.release in self._versions.accepted:
            return False
        return version.flaw == CRASHES or not (self._is_unjudged and version.release == self._service.release)

    def _no_gate_can_judge(self):
        """Whether the gate is off, or has no old version with which to compare the inventory's."""
        service, flaw = self._service, flaw_of(self._service.release)
        older = [r for r in self._before if r.version and r.version.release != service.release]
        if service.gate is False or any(r.version.flaw == flaw and r.runs for r in older):
            return True
        if flaw == GARBLED:
            return not any(replica.place in self._record.has_served for replica in older)
        is_begun = any(r.version and r.version.release == service.release and r.runs for r in self._before)
        measurable = [r for r in older if r.answers and self._reaches(r) and r.name not in self._misjudged]
        is_comparable = all(replica.version.size == service.size for replica in older)
        return flaw == SLOW and not (is_comparable and (measurable or is_begun))

    def _reaches(self, replica):
        limit = self._command.limit
        is_named = self._command.only in (None, self._service.name, replica.name)
        is_seen = self._first.unseen.isdisjoint(replica.hosts)
        return is_named and is_seen and (not limit or set(replica.hosts) <= set(limit))

    def _note_devices(self, view):
        self._taken.update(*(devices_of(replica) for replica in view.replicas if replica.runs))
        self._taken.update((host, device) for host in view.unseen for device in range(8))

    def _has_room(self):
        """Whether a further replica could have run on devices that stood free for the whole run."""
        return all(self._inventory.room_for(self._service, size, self._taken) for size in self._sizes)

    # After every call

    def after_fault(self, before, view, service, host):
        hit = [replica for replica in self._own(before) if host in replica.hosts or replica not in view.replicas]
        has_gateway_there = any(at == host for at, _ in self._inventory.addresses_of(self._service))
        may_use_host = host and (host in self._service.hosts or not self._service.hosts or host in self._service.spares)
        if hit or has_gateway_there or may_use_host or service in self._record.names:
            self._faults.append("host" if host else "replica" if hit else "order")
        self._budget.excuse(len(hit))
        # A replica that fails while it is measured leaves no figures.
        self._is_unjudged |= bool(self._faults) and flaw_of(self._service.release) == SLOW
        self._note_devices(view)

    def after_call(self, before, view):
        old, own = self._own(before), self._own(view)
        old_ids = {id_ for replica in old for id_ in replica.ids}
        for replica in (replica for replica in own if not replica.ids <= old_ids):
            self._judge_start(replica)
        running = {id_ for replica in own if replica.runs for id_ in replica.ids}
        for replica in (replica for replica in old if replica.answers and replica.ids.isdisjoint(running)):
            self._judge_stop(replica, before, view)
        if self._command.job in _ROLLING:
            self._budget.judge(self._usable(view), view, "allow_downtime" in self._command.switches)
            self._judge_files(before, view)
        self._judge_what_clients_meet(own, view)
        self._note_devices(view)

    def _judge_start(self, replica):
        require(5, self._is_selected, f"{replica} is started, although the run was not asked to touch it")
        require(3, replica.key not in self._record.replaced_keys, f"{replica} starts with the old {replica.key}")
        require(5, not uses_any(replica, self._first.alarms) or self._was_there(replica), f"{replica} has an alarm")
        version = replica.version
        if version is None or version in self._present | self._started:
            self._started |= {version} - {None}
            return
        if self._command.job == "rollback":
            require(5, version in self._targets, f"the rollback starts {version}, and not {_any_of(self._targets)}")
        else:
            is_wanted = self._versions.is_wanted(version, self._service, self._first.newest_build)
            goes_back = (replica.service, replica.place) in self._first.restorable and not self._is_barred(version)
            goes_back = goes_back and not self._versions.is_pinned(self._service)
            require(5, is_wanted or goes_back, f"{replica} starts {version}, which nobody asked for")
            if is_wanted:
                self._versions.note_start(version, self._service)
        self._started.add(version)

    def _was_there(self, replica):
        return any(old.place == replica.place for old in self._before)

    def _judge_stop(self, replica, before, view):
        for gateway in view.gateways:
            if gateway.service in self._record.names:
                has_requests = replica.place in gateway.rotation or replica.place in gateway.finishing
                require(1, not has_requests, f"{replica} is stopped while {gateway.host} has requests on it")
        is_named = self._command.only in (None, replica.service, self._service.name, replica.name) or replica.is_foreign
        is_in_limit = not self._command.limit or not set(replica.hosts).isdisjoint(self._command.limit)
        require(5, is_named and is_in_limit, f"{replica} is stopped, although the run was not asked to touch it")

    def _judge_files(self, before, view):
        had, has = ({place for name, place in v.restorable if name in self._record.names} for v in (before, view))
        needed = min(len(had), *(self._service.count(self._service.roles[0], size) for size in self._sizes))
        serving = {replica.place for replica in self._usable(view) if replica.answers}
        is_regrouped = len({version.size for version in self._present} | self._sizes) > 1
        is_kept = has >= had or len(has | serving) >= (min(needed, 1) if is_regrouped else needed)
        require(
            4, is_kept, f"the files of {_names(name for name, _ in had - has)} are deleted before a successor serves"
        )

    def _judge_what_clients_meet(self, own, view):
        gateways = [gateway for gateway in view.gateways if gateway.service in self._record.names]
        for gateway in gateways:
            for key in gateway.client_keys & self._record.replaced_keys:
                require(3, self._had_key(gateway, key), f"{gateway.host} takes the old {key} again")
        barred = [replica for replica in own if replica.answers and self._is_barred(replica.version)]
        for replica in barred:
            for gateway in gateways:
                require(
                    2, not gateway.reaches(replica), f"{gateway.host} sends clients to {replica}: {replica.version}"
                )
        # Clients that call a replica directly cannot be kept from the one that is at the gate.
        fresh = [replica for replica in barred if replica.ids not in {old.ids for old in self._before}]
        at_once = sum(self._service.count(role, self._service.size) for role in self._service.roles)
        most = at_once if self._service.is_split or len(self._sizes | {v.size for v in self._present}) > 1 else 1
        require(2, gateways or len(fresh) <= most, f"clients meet a bad version on {_names(fresh)}")
        for replica in own:
            if replica.answers and replica not in barred and (not gateways or replica.role != self._service.front_role):
                self._note_served(replica)
            elif any(gateway.reaches(replica) for gateway in gateways):
                self._note_served(replica)

    def _had_key(self, gateway, key):
        return any(old[:2] == gateway[:2] and key in old.client_keys for old in self._first.gateways)

    def _note_served(self, replica):
        self._record.has_served.add(replica.place)
        if replica.version and replica.version.flaw:
            self._versions.accepted.add(replica.version.release)

    # After the run

    def end(self, outcome, view):
        job, own = self._command.job, self._own(view)
        if job == "rollback" and self._is_selected:
            self._note_rollback(outcome, own)
        if job == "stop" and self._is_selected:
            self._record.has_served -= {replica.place for replica in own if not replica.runs}
        if job == "deploy":
            self._require_the_rest_left_alone(own)
        if outcome.was_killed or not self._is_selected:
            return
        if job in _ROLLING:
            self._budget.judge_run(outcome, self._has_room() and self._is_whole and not self._faults)
            self._require_gone_back(outcome, own, view)
        if {"host", "replica"} & set(self._faults):
            # A run cannot know of what fails behind its back.
            return
        if outcome.is_success:
            self._require_as_asked(5, outcome, own, view)
        elif self._is_untroubled() and self._others_fail_late(outcome):
            self._require_as_asked(7, outcome, own, view)
        elif job == "rollback" and self._must_roll_back and self._can_roll_back(outcome):
            self._require_version(5, own)

    def _note_rollback(self, outcome, own):
        running = {replica.version for replica in own if replica.version and replica.answers and self._reaches(replica)}
        shown = (running if outcome.is_success else self._started - self._present) & self._targets
        reached = next(iter(shown)) if len(shown) == 1 else None
        self._versions.note_rollback(self._service, self._present, reached, self._targets)

    def _require_the_rest_left_alone(self, own):
        """A replica that serves as the inventory describes it is never restarted or moved."""
        service, ids = self._service, {replica.ids for replica in own if replica.runs}
        if service.is_split or service.has_pool or "failback" in self._command.switches or self._faults:
            return
        standing = [replica for replica in self._before if replica.runs and not replica.is_foreign]
        if len(standing) > service.count(service.front_role, min(self._sizes)) or len(self._sizes) > 1:
            return
        for replica in (replica for replica in standing if replica.answers and replica.ids not in ids):
            is_current = self._is_wanted(replica.version) and not self._started - {replica.version}
            is_current = is_current and (replica.service, replica.key) == (service.name, service.engine_key)
            has_reason = replica.name in self._misjudged or not self._is_in_place(replica) or replica.version.flaw
            require(5, has_reason or not is_current, f"{replica} is restarted or moved for no reason")

    def _is_wanted(self, version):
        return self._versions.is_wanted(version, self._service, self._first.newest_build)

    def _is_in_place(self, replica):
        service = self._service
        is_allowed = not service.hosts or set(replica.hosts) <= {*service.hosts, *service.spares}
        return is_allowed and not self._inventory.is_withdrawn(replica) and not uses_any(replica, self._first.alarms)

    def _require_gone_back(self, outcome, own, view):
        ids = {replica.ids for replica in self._before}
        left = [r for r in own if r.answers and self._is_barred(r.version) and r.ids not in ids]
        require(2, self._faults or not left, f"the run leaves {_names(left)} on a bad version")
        is_bad = bool(flaw_of(self._service.release))
        # A second fault may hit the way back.
        if self._service.rollback and not outcome.is_success and self._faults in ([], [] if is_bad else ["order"]):
            self._budget.require_restored(self._usable(view), view)
        old_keys = {replica.key for replica in own if replica.answers} & self._record.keys - {self._service.engine_key}
        has_tried = self._started and self._is_whole and self._command.job == "deploy"
        is_told = outcome.says("secret.old_in_force")
        require(
            3,
            not (old_keys and has_tried and outcome.has_failed) or is_told,
            "the run does not say that the old key is in force",
        )

    def _is_untroubled(self):
        service, first = self._service, self._first
        hosts = {*(service.hosts or self._inventory.hosts), *(host for r in self._before for host in r.hosts)}
        hosts |= {*service.spares, *(host for host, _ in self._inventory.addresses_of(service))}
        has_trouble = self._faults or not hosts.isdisjoint({*first.unseen, *(host for host, _ in first.alarms)})
        return self._command.job == "deploy" and not has_trouble and self.has_no_excuse()

    def _others_fail_late(self, outcome):
        """A mistake in the inventory stops a whole run before it changes anything. Trouble on the hosts must not."""
        return set(outcome.errors) <= {"replica.failed", "host.unreachable", "gateway.failed", "replica.not_serving"}

    def _can_roll_back(self, outcome):
        """Hosts that are dead or in maintenance do not stop a rollback, unless too few replicas are left."""
        answering = [r for r in self._before if r.answers and r.version and self._reaches(r) and self._is_in_place(r)]
        has_gateways = not set(self._inventory.gateway_hosts) & self._first.unseen
        is_simple = not self._service.is_split and len(self._sizes | {version.size for version in self._present}) == 1
        is_rest_well = all(r.answers or not self._reaches(r) or not self._is_in_place(r) for r in self._before)
        has_no_trouble = not (self._faults or self._first.alarms or self._misjudged)
        is_inventory_met = self._budget.was_complete and all(map(self._is_described, self._before))
        return (
            len(answering) > 1 and has_gateways and is_simple and is_rest_well and has_no_trouble and is_inventory_met
        )

    def _is_described(self, replica):
        service = self._service
        is_allowed = not service.hosts or set(replica.hosts) <= {*service.hosts, *service.spares}
        return replica.service == service.name and is_allowed

    def has_no_excuse(self):
        """Whether a deploy has all that it needs to succeed for this service, given hosts that are well."""
        service, inventory, before = self._service, self._inventory, self._before
        if (flaw_of(service.release) and not self._versions.is_pinned(service)) or self._misjudged:
            return False
        if "prune" not in self._command.switches or not self._is_whole or inventory.maintenance or inventory.disabled:
            return False
        if any(replica.is_foreign and replica.runs for replica in before):
            return False
        serving = [replica for replica in before if replica.answers and replica.role == service.roles[0]]
        if len(serving) == 1 and "allow_downtime" not in self._command.switches:
            return False
        others = {device for r in self._first.replicas if r.runs and r not in before for device in devices_of(r)}
        return all(
            inventory.room_for(service, size, others | self._taken_by_others_since())
            >= service.count(service.roles[0], size)
            for size in self._sizes
        )

    def _taken_by_others_since(self):
        """Services that name no hosts compete for the free devices, so each gets an excuse if they cannot all grow."""
        anywhere = [service for service in self._inventory.services.values() if not service.hosts]
        if self._service.hosts or len(anywhere) == 1:
            return set()
        own = {device for replica in self._before if replica.runs for device in devices_of(replica)}
        return self._taken - own

    def _require_as_asked(self, rule, outcome, own, view):
        job = self._command.job
        reached = [replica for replica in own if self._reaches(replica) and replica.service == self._service.name]
        if job == "stop":
            left = [replica for replica in reached if replica.runs and not replica.is_foreign]
            require(rule, not left, f"{_names(left)} still runs")
        elif job == "restart":
            ids = {replica.ids for replica in self._before if replica.answers and not replica.is_foreign}
            left = [replica for replica in reached if replica.ids in ids and self._is_in_place(replica)]
            require(rule, not left, f"{_names(left)} was not restarted")
            self._budget.require_restored(self._usable(view), view, rule)
        else:
            self._require_version(rule, own)
            if self._is_whole and view.unseen.isdisjoint(host for replica in own for host in replica.hosts):
                self._require_replicas(rule, outcome, own, view)
                self._require_access(own, view)

    def _require_version(self, rule, own):
        service = self._service
        engines = [r for r in own if r.version and r.runs and self._reaches(r) and r.service == service.name]
        if not self._is_pruned():
            # Those that the inventory no longer describes stay as they are.
            engines = [replica for replica in engines if replica.ids not in self._maybe_undescribed()]
        for replica in engines:
            is_asked = replica.version in self._targets if self._targets else self._is_wanted(replica.version)
            require(rule, is_asked, f"{replica} runs {replica.version}, which is not what was asked for")
            require(rule, not self._is_barred(replica.version), f"{replica} is left on {replica.version}")
            require(rule, replica.answers, f"{replica} does not answer")
            require(3, replica.key == service.engine_key, f"{replica} takes {replica.key}, not {service.engine_key}")
        versions = {replica.version for replica in engines}
        require(rule, len(versions) <= 1, f"the replicas of {service.name} run {_any_of(versions, 'and')}")
        if versions and rule == 5 and self._is_whole and self._command.job == "deploy":
            self._versions.note_deployed(*versions, service)

    def _is_pruned(self):
        return "prune" in self._command.switches and self._is_whole and not self._first.unseen

    def _maybe_undescribed(self):
        """The ids of the replicas from before the run of which the inventory may no longer describe some."""
        service, size = self._service, min(self._sizes)
        engines = [replica for replica in self._before if replica.version and replica.runs]
        is_over = len(engines) > sum(service.count(role, size) for role in service.roles if role != ROUTER)
        return {r.ids for r in engines if is_over or not self._is_described(r) or r.version.size not in self._sizes}

    def _require_replicas(self, rule, outcome, own, view):
        service, inventory = self._service, self._inventory
        ours = [replica for replica in own if replica.service == service.name and not replica.is_foreign]
        for replica in (replica for replica in ours if replica.runs and inventory.is_withdrawn(replica)):
            require(rule, replica.ids in self._maybe_undescribed(), f"{replica} runs where nothing is to run")
        sizes = {r.version.size for r in ours if r.version and r.answers and r.version.size in self._sizes}
        for role in service.roles:
            wanted = service.count(role, max(sizes or self._sizes))
            serving = [replica for replica in ours if replica.role == role and replica.answers]
            moves = service.replicas is not None and inventory.addresses_of(service) and self._has_room()
            is_short_of_room = (inventory.maintenance or inventory.disabled) and not moves
            require(rule, len(serving) >= wanted or is_short_of_room, f"{len(serving)} of {wanted} replicas serve")
            require(
                rule, len(serving) <= wanted or not self._is_pruned(), f"{len(serving)} replicas serve, not {wanted}"
            )
            if role == service.front_role:
                self._require_rotation(rule, serving, min(len(serving), wanted), view)
        left = [replica for replica in own if replica.runs and replica not in ours]
        require(rule, not left or not self._is_pruned(), f"{_names(left)} still runs")
        if service.has_pool and any(replica.answers for replica in ours):
            has_master = any(replica.role == POOL and replica.answers for replica in ours)
            is_told = any(code.startswith("kv_pool.") for code, _ in outcome.findings)
            require(
                rule, has_master or is_told, f"the pool of {service.name} has no master, and the run does not say so"
            )

    def _require_rotation(self, rule, serving, needed, view):
        for address in self._inventory.addresses_of(self._service):
            gateways = [g for g in view.gateways if g[:2] == address and g.service in self._record.names]
            reached = [replica for replica in serving if any(gateway.reaches(replica) for gateway in gateways)]
            is_met = len(reached) >= needed or address[0] in view.unseen
            require(rule, is_met, f"port {address[1]} of {address[0]} reaches {len(reached)} of {needed} replicas")

    def _require_access(self, own, view):
        record, addresses = self._record, self._inventory.addresses_of(self._service)
        for gateway in (gateway for gateway in view.gateways if gateway.service == self._service.name):
            key = addresses.get(gateway[:2])
            require(3, key is None or gateway.client_keys == {key}, f"{gateway.host} does not take only {key}")
        undescribed = self._maybe_undescribed() | {r.ids for r in own if r.service != self._service.name}
        if view.unseen or any(replica.ids in undescribed for replica in own):
            return
        keys = {self._service.engine_key, self._service.client_key} - {None}
        record.replaced_keys |= record.keys - keys
        record.keys = keys
        for host, found in view.keys_on_disk.items():
            require(3, found.isdisjoint(record.replaced_keys), f"{host} keeps {_names(found & record.replaced_keys)}")


def _names(things):
    return ", ".join(sorted({str(thing) for thing in things}))


def _any_of(versions, word="or"):
    return f" {word} ".join(sorted(f"({version})" for version in versions)) or "none"
