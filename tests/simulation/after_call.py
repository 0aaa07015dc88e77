"""What must hold for one served name after every call to a host."""

from .inventory import uses_any
from .rules import names_of, require
from .view import ROUTER


def judge(watch, before, view):
    old, new = watch.replicas(before), watch.replicas(view)
    old_ids = {id_ for replica in old for id_ in replica.ids}
    running_ids = {id_ for replica in new if replica.runs for id_ in replica.ids}
    for replica in new:
        if not replica.ids <= old_ids:
            _judge_start(watch, replica)
    for replica in old:
        if replica.answers and not replica.ids <= running_ids:
            _judge_stop(watch, replica, view)
    _judge_versions_met(watch, view)
    if watch.is_to_serve:
        watch.budget.judge(watch.usable(view), view, "allow_downtime" in watch.command.switches)
        _judge_files(watch, before, view)
    _judge_client_keys(watch, view)
    watch.note_devices(view)


def _judge_start(watch, replica):
    require(5, watch.is_selected, f"{replica} is started, although the run was not asked to touch it")
    require(3, replica.key not in watch.memory.replaced_keys, f"{replica} starts with the old {replica.key}")
    # A replica that has failed to get away from such a device can only try to come back.
    comes_back = "failover" in watch.command.switches and replica.place in watch.memory.has_served
    require(
        1,
        comes_back or not uses_any(replica, watch.first.alarms),
        f"{replica} is started on a device that has an alarm",
    )
    version = replica.version
    if version is None:
        return
    if version not in watch.present | watch.started_versions:
        is_wanted = watch.is_wanted(version)
        # It may go back to what it ran before an earlier run's update.
        goes_back = (replica.service, replica.place) in watch.first.restorable and not watch.is_barred(version)
        goes_back = goes_back and watch.command.job == "deploy" and not watch.versions.is_pinned(watch.service)
        require(5, is_wanted or goes_back, f"{replica} starts {version}, which nobody asked for")
        if is_wanted and watch.command.job != "rollback":
            watch.versions.note_start(version, watch.service)
    watch.started_versions.add(version)


def _judge_stop(watch, replica, view):
    # stop.yml works even when a gateway does not.
    for gateway in watch.gateways(view) if watch.is_to_serve or not watch.faults else ():
        has_requests = replica.place in gateway.rotation or replica.place in gateway.finishing
        require(1, not has_requests, f"{replica} is stopped while {gateway.host} has requests on it")
    command = watch.command
    is_named = command.only in (None, replica.service, watch.service.name, replica.name)
    is_in_the_way = watch.is_selected and (replica.is_foreign or replica.ids in watch.maybe_undescribed())
    is_in_limit = not command.limit or not set(replica.hosts).isdisjoint(command.limit)
    is_asked = ((is_named or is_in_the_way) and is_in_limit) or replica.ids not in {old.ids for old in watch.before}
    require(5, is_asked, f"{replica} is stopped, although the run was not asked to touch it")


def _judge_versions_met(watch, view):
    service, gateways = watch.service, watch.gateways(view)
    is_proxied = bool(watch.inventory.addresses_of(service))
    old_ids, on_trial = {replica.ids for replica in watch.before}, []
    known_addresses = {(old.hosts[0], old.devices[0]) for old in watch.before if old.devices and old.answers}
    routers = [replica for replica in watch.replicas(view) if replica.role == ROUTER and replica.answers]
    sides = [replica for replica in watch.replicas(view) if replica.version and watch.may_stay(replica)]
    has_old_router = any(
        router.ids in old_ids and (not is_proxied or any(gateway.reaches(router) for gateway in gateways))
        for router in routers
    )
    for replica in (replica for replica in watch.replicas(view) if replica.answers):
        is_direct = not is_proxied or replica.role != service.front_role
        senders = [gateway.host for gateway in gateways if gateway.reaches(replica)]
        if watch.is_barred(replica.version):
            require(2, not senders, f"{names_of(senders)} sends clients to {replica}, which runs {replica.version}")
            is_called = is_direct and (replica.hosts[0], replica.devices[0]) in known_addresses
            is_routed = is_called and has_old_router and replica.ids not in old_ids and not replica.is_draining
            has_partner = any(other.answers and other.role not in (replica.role, ROUTER) for other in sides)
            require(
                2, not (is_routed and has_partner), f"a router sends clients to {replica}, which runs {replica.version}"
            )
            on_trial += [replica] if is_called and replica.ids not in old_ids else []
        elif is_direct or senders:
            watch.memory.has_served.add(replica.place)
        has_got_through = not watch.is_barred(replica.version) and (is_direct or senders or replica.is_verified)
        if has_got_through and replica.version and replica.version.flaw:
            watch.versions.accepted.add(replica.version.release)
    # Clients that call replicas directly cannot be kept from the replica that is at the gate, nor from those that
    # have to start together with it.
    start_together = service.is_split or watch.is_regrouped
    require(2, len(on_trial) <= 1 or start_together, f"clients meet a bad version on {names_of(on_trial)}")


def _judge_files(watch, before, view):
    def restorable(moment):
        return {place for name, place in moment.restorable if name in watch.memory.names} - with_old_key

    # A stopped replica loses its secrets when others are in use.
    with_old_key = {r.place for r in watch.replicas(before) if not r.runs and r.key != watch.service.engine_key}
    had, has, service = restorable(before), restorable(view), watch.service
    # With `rollback: service`, a run takes back a replica that it has started beside the old replicas.
    if service.rollback == "service":
        had &= restorable(watch.first)
    needed = min(len(had), *(service.count(service.roles[0], size) for size in watch.sizes))
    serving = {replica.place for replica in watch.usable(view) if replica.answers}
    # Where sizes differ or places are out of service, not every old replica has a successor of its own.
    is_one_enough = watch.is_regrouped or watch.inventory.maintenance or watch.inventory.disabled
    is_kept = has >= had or len(has | serving) >= (min(needed, 1) if is_one_enough else needed)
    gone = names_of(name for name, _ in had - has)
    require(4, is_kept, f"the files of {gone} are deleted before a successor serves")


def _judge_client_keys(watch, view):
    for gateway in watch.gateways(view):
        had = {key for old in watch.first.gateways if old.address == gateway.address for key in old.client_keys}
        revived = gateway.client_keys & watch.memory.replaced_keys - had
        require(3, not revived, f"{gateway.host} takes the old {names_of(revived)} again")
