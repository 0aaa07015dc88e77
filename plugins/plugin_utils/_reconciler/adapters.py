"""Decides how a running replica gets other LoRA adapters: while it serves, or with a restart."""

from __future__ import annotations

from collections.abc import Mapping

from .._planner.plan import Replica
from .._state.fleet import ObservedReplica
from .._state.situation import Situation
from .._state.versions import digest


def needs_restart(situation: Situation, replica: Replica, observed: ObservedReplica) -> bool:
    """Whether a name gets another directory, and doing that in the running engine would harm its clients.

    An engine must unload a name before it loads it again, and requests for the name fail meanwhile. A replica that is
    restarted is drained first, which spares them if another replica takes the requests.
    """
    if not _moved(replica, observed):
        return False
    if any(member.launch.caches_by_adapter_name for member in replica.members):
        return True
    inventory, name = situation.plan.inventory, replica.service.name
    service = inventory.services[name]
    can_be_drained = replica.layout.split is not None or (service is not None and inventory.is_behind_gateway(service))
    in_service = [other for other in situation.plan.services[name] if other.in_service and other.role == replica.role]
    return can_be_drained and len(in_service) > 1


def on_trial(replica: Replica, observed: ObservedReplica) -> dict[str, str]:
    """The adapters to load before such a restart: those that serve now, and each new directory under a spare name.

    The restart keeps the generation, so there is none to go back to if an adapter cannot be loaded.
    """
    serving = _serving(observed)
    new = (path for name, path in replica.service.loras.items() if serving.get(name) != path)
    return {**serving, **{f"trial-{digest(path)}": path for path in new}}


def _moved(replica: Replica, observed: ObservedReplica) -> list[str]:
    wanted = replica.service.loras
    return [name for name, path in _serving(observed).items() if wanted.get(name, path) != path]


def _serving(observed: ObservedReplica) -> Mapping[str, str]:
    """A member reports the adapters of its spec, and last those that its engine lists."""
    reports = observed.containers[observed.hosts[0]]["adapters"]
    return reports[-1] if reports else {}
