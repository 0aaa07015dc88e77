"""What must hold for one served name when a run has ended."""

from .inventory import devices_of
from .rules import names_of, require
from .view import POOL, flaw_of
from .watch import A_HOST, A_REPLICA, AN_ORDER

# Errors that tell of trouble on the hosts. Any other is a mistake in the inventory, which stops a whole run.
_TROUBLE = {"replica.failed", "replica.not_serving", "gate.failed", "gateway.failed", "host.unreachable"}


def judge(watch, outcome, view):
    job = watch.command.job
    if job == "deploy":
        _require_the_rest_left_alone(watch, view)
    if not watch.is_selected:
        return
    if job == "rollback":
        _note_rollback(watch, outcome, view)
    if job == "stop":
        watch.memory.has_served -= {replica.place for replica in watch.replicas(view) if not replica.runs}
    if outcome.was_killed:
        return
    if watch.is_to_serve:
        watch.budget.judge_run(outcome, _can_surge(watch))
        _require_gone_back(watch, outcome, view)
    if A_HOST in watch.faults or A_REPLICA in watch.faults:
        # A run cannot know of all that fails behind its back.
        return
    if outcome.is_success:
        _require_as_asked(watch, 5, outcome, view)
    elif _is_untroubled(watch) and set(outcome.errors) <= _TROUBLE:
        _require_as_asked(watch, 7, outcome, view)
    elif watch.must_roll_back and _can_roll_back(watch):
        _require_version(watch, 5, view)


def _can_surge(watch):
    """A restart brings no other version or key, and so can start a replica elsewhere only as the inventory has it."""
    running = [replica for replica in watch.before if replica.version and replica.answers]
    is_current = all(watch.is_wanted(r.version) and r.key == watch.service.engine_key for r in running)
    is_current = is_current and all(map(watch.is_described, running)) and watch.service.pull != "always"
    has_trouble = watch.faults or watch.misjudged
    return watch.has_room and watch.is_whole and not has_trouble and (is_current or watch.command.job != "restart")


def _note_rollback(watch, outcome, view):
    running = {r.version for r in watch.replicas(view) if r.version and r.answers and watch.reaches(r)}
    shown = (running if outcome.is_success else watch.started_versions - watch.present) & watch.rollback_targets
    # A rollback whose first replica fails, and goes back, has come to nothing.
    is_taken_back = not outcome.was_killed and running.isdisjoint(shown)
    reached = next(iter(shown)) if len(shown) == 1 and not is_taken_back else None
    watch.versions.note_rollback(watch.service, watch.present, reached, watch.rollback_targets, outcome.is_success)


def _require_the_rest_left_alone(watch, view):
    """A replica that serves as the inventory describes it is never restarted or moved."""
    service = watch.service
    # Routers and engines have the addresses of other replicas, so they follow when those move.
    if service.is_split or service.has_pool or "failback" in watch.command.switches or watch.faults:
        return
    kept = {replica.ids for replica in watch.replicas(view) if replica.runs} | watch.maybe_undescribed()
    for replica in watch.before:
        if not replica.answers or replica.is_foreign or replica.ids in kept:
            continue
        is_current = watch.is_wanted(replica.version) and watch.started_versions <= {replica.version}
        is_current = is_current and replica.key == service.engine_key and not replica.version.flaw
        has_reason = replica.name in watch.misjudged or not watch.may_stay(replica)
        require(5, has_reason or not is_current, f"{replica} is restarted or moved for no reason")


def _require_gone_back(watch, outcome, view):
    service, old_ids = watch.service, {replica.ids for replica in watch.before}
    answering = [replica for replica in watch.replicas(view) if replica.answers]
    left = [replica for replica in answering if watch.is_barred(replica.version) and replica.ids not in old_ids]
    require(2, watch.faults or not left, f"the run leaves {names_of(left)} on a bad version")
    if outcome.is_success:
        return
    # A second fault may hit the way back.
    # A replica that fails to start again as it was has nothing else to go back to.
    starts_the_same = watch.started_versions & watch.present
    has_one_fault = not watch.faults or (
        watch.faults == [AN_ORDER] and not (flaw_of(service.release) or starts_the_same)
    )
    if service.rollback and has_one_fault:
        watch.budget.require_restored(4, watch.usable(view), view)
    old_keys = {replica.key for replica in answering} & watch.memory.keys - {service.engine_key}
    # A run knows of an old key only from a replica that it reaches.
    changes_key = any(
        replica.key != service.engine_key
        for replica in watch.before
        if replica.version and view.unseen.isdisjoint(replica.hosts)
    )
    if old_keys and changes_key and watch.started_versions and watch.is_whole and watch.command.job == "deploy":
        require(3, outcome.says("secret.in_force"), f"the run does not say that {names_of(old_keys)} is in force")


def has_all_it_needs(watch):
    """Whether a deploy has no excuse to fail for this service, on hosts that are well."""
    service, inventory, switches = watch.service, watch.inventory, watch.command.switches
    if (flaw_of(service.release) and not watch.versions.is_pinned(service)) or watch.misjudged:
        return False
    has_all_places = not (inventory.maintenance or inventory.disabled)
    if not (watch.prunes or (watch.is_whole and has_all_places and not watch.maybe_undescribed())):
        return False
    if watch.command.only and any(replica.service != service.name for replica in watch.before):
        return False
    serving = [replica for replica in watch.before if replica.answers and replica.role == service.roles[0]]
    if len(serving) == 1 and "allow_downtime" not in switches:
        return False
    # Services that name no hosts compete for the free devices.
    own = {device for replica in watch.before for device in devices_of(replica)}
    others = [replica for replica in watch.first.replicas if replica.runs and replica not in watch.before]
    taken = {device for replica in others for device in devices_of(replica)}
    if not service.hosts and sum(not other.hosts for other in inventory.services.values()) > 1:
        taken |= watch.taken - own
    role = service.roles[0]
    return all(inventory.room_for(service, size, taken) >= service.count(role, size) for size in watch.sizes)


def _is_untroubled(watch):
    troubled_hosts = {*watch.first.unseen, *(host for host, _ in watch.first.alarms)}
    has_trouble = watch.faults or not watch.hosts.isdisjoint(troubled_hosts)
    return watch.command.job == "deploy" and not has_trouble and has_all_it_needs(watch)


def _can_roll_back(watch):
    """Hosts that are dead or in maintenance do not stop a rollback, unless too few replicas are left."""
    left = [replica for replica in watch.before if replica.version and watch.reaches(replica)]
    left = [replica for replica in left if watch.may_stay(replica)]
    are_well = len(left) > 1 and all(replica.answers for replica in left) and not watch.service.is_split
    # No engine can start while its pool has no master.
    masters = [replica for replica in watch.before if replica.role == POOL]
    are_well = are_well and all(
        master.answers and watch.reaches(master) and watch.may_stay(master) for master in masters
    )
    has_gateways = watch.first.unseen.isdisjoint(watch.inventory.gateway_hosts)
    has_trouble = watch.faults or watch.first.alarms or watch.misjudged
    is_as_described = watch.budget.was_complete and not watch.maybe_undescribed() and not watch.is_regrouped
    # Only the hosts can tell of a version.
    is_known = any(not watch.memory.hosts_of[version] <= set(watch.first.unseen) for version in watch.rollback_targets)
    return are_well and has_gateways and is_as_described and is_known and not has_trouble


def _require_as_asked(watch, rule, outcome, view):
    job, replicas = watch.command.job, watch.replicas(view)
    reached = [r for r in replicas if watch.reaches(r) and r.service == watch.service.name and not r.is_foreign]
    if job == "stop":
        left = [replica for replica in reached if replica.runs]
        require(rule, not left, f"{names_of(left)} still runs")
    elif job == "restart":
        old_ids = {replica.ids for replica in watch.before if replica.answers} - watch.maybe_undescribed()
        left = [replica for replica in reached if replica.ids in old_ids and watch.may_stay(replica)]
        require(rule, not left, f"{names_of(left)} was not restarted")
        watch.budget.require_restored(rule, watch.usable(view), view)
    else:
        _require_version(watch, rule, view)
        if watch.is_whole and view.unseen.isdisjoint(host for replica in replicas for host in replica.hosts):
            _require_replicas(watch, rule, outcome, view)
            _require_access(watch, view)


def _require_version(watch, rule, view):
    service = watch.service
    # What the inventory no longer describes stays as it is, until it is pruned.
    exempt = set() if watch.prunes else watch.maybe_undescribed()
    engines = [r for r in watch.replicas(view) if r.version and r.runs and watch.reaches(r) and r.ids not in exempt]
    for replica in engines:
        is_asked = watch.is_wanted(replica.version) and not watch.is_barred(replica.version)
        require(rule, is_asked, f"{replica} runs {replica.version}, which is not what was asked for")
        require(rule, replica.answers, f"{replica} does not answer")
        require(3, replica.key == service.engine_key, f"{replica} takes {replica.key}, not {service.engine_key}")
    versions = {replica.version for replica in engines}
    require(rule, len(versions) <= 1, f"the replicas of {service.name} differ: {names_of(versions)}")
    if versions and rule == 5 and watch.is_whole and watch.command.job == "deploy":
        watch.versions.note_deployed(*versions, service)


def _require_replicas(watch, rule, outcome, view):
    service, inventory, replicas = watch.service, watch.inventory, watch.replicas(view)
    ours = [replica for replica in replicas if replica.service == service.name and not replica.is_foreign]
    left = [replica for replica in ours if replica.runs and inventory.is_withdrawn(replica)]
    require(rule, not left, f"{names_of(left)} runs where nothing is to run")
    left = [replica for replica in replicas if replica.runs and replica not in ours]
    # A container that is not ours goes only for a replica that needs its devices.
    needed = {device for replica in ours if replica.runs for device in devices_of(replica)}
    left = [replica for replica in left if not replica.is_foreign or not needed.isdisjoint(devices_of(replica))]
    require(rule, not (left and watch.prunes), f"{names_of(left)} still runs")
    sizes = {replica.version.size for replica in ours if replica.version and replica.answers} & watch.sizes
    moves = service.replicas is not None and inventory.addresses_of(service) and watch.has_room
    may_be_short = (inventory.maintenance or inventory.disabled) and not moves
    for role in service.roles:
        wanted = service.count(role, max(sizes or watch.sizes))
        serving = [replica for replica in ours if replica.role == role and replica.answers]
        require(rule, len(serving) >= wanted or may_be_short, f"{len(serving)} of {wanted} replicas serve")
        require(rule, len(serving) <= wanted or not watch.prunes, f"{len(serving)} replicas serve, not {wanted}")
        if role == service.front_role:
            _require_rotation(watch, rule, serving, min(len(serving), wanted), view)
    if service.has_pool and any(replica.answers for replica in ours):
        has_master = any(replica.role == POOL and replica.answers for replica in ours)
        is_told = any(code.startswith("kv_pool.") for code in outcome.findings)
        require(rule, has_master or is_told, f"the pool of {service.name} has no master, and the run does not say so")


def _require_rotation(watch, rule, serving, needed, view):
    for host, port in watch.inventory.addresses_of(watch.service):
        gateways = [gateway for gateway in watch.gateways(view) if gateway.address == (host, port)]
        reached = [replica for replica in serving if any(gateway.reaches(replica) for gateway in gateways)]
        is_met = len(reached) >= needed or host in view.unseen
        require(rule, is_met, f"port {port} of {host} reaches {len(reached)} of {needed} replicas")


def _require_access(watch, view):
    service, memory = watch.service, watch.memory
    addresses = watch.inventory.addresses_of(service)
    for gateway in (gateway for gateway in view.gateways if gateway.service == service.name):
        key = addresses[gateway.address]
        require(3, gateway.client_keys == {key}, f"{gateway.host} takes {names_of(gateway.client_keys)}, not {key}")
    undescribed = watch.maybe_undescribed()
    # A key is replaced only when its successor is in use.
    is_in_use = any(replica.answers and replica.version for replica in watch.replicas(view))
    if view.unseen or not is_in_use or any(replica.ids in undescribed for replica in watch.replicas(view)):
        return
    keys = {service.engine_key, service.client_key} - {None}
    memory.replaced_keys |= memory.keys - keys
    memory.keys = keys
    for host, found in view.keys_on_disk.items():
        kept = found & memory.replaced_keys
        require(3, not kept, f"{host} keeps the old {names_of(kept)}")
