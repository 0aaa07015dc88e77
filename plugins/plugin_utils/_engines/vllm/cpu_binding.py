"""Keeps the replicas of one host from binding their workers to the same cores.

vllm-ascend divides the cores among the devices that it sees. An unprivileged container sees only its own, so
neighbours can make the same choice. Without binding, the kernel spreads the workers.
"""

from __future__ import annotations

from ....module_utils._findings import Findings
from ..._inventory import values
from ..._inventory.command_line import Options
from ..._inventory.service import Service
from ..._planner.layout import Layout
from .options import as_mapping

_FLAG, _KEY = "additional-config", "enable_cpu_binding"
_ON_BY_DEFAULT = (0, 15, 0)
# From here on it leaves cores for the devices that it sees but does not use, on every chip.
_COUNTS_OTHER_DEVICES = (0, 19, 1)


def options_for(layout: Layout, service: Service, findings: Findings) -> Options:
    """Returns the options that switch binding off, where cores may overlap and the operator has not chosen."""
    options = service.options
    if not _may_overlap(layout, service):
        return {}
    chosen = as_mapping(options, _FLAG).get(_KEY, options.get("numa-bind") or None)
    if chosen:
        message = "CPU binding is on, and another replica on the same host may bind the same cores"
        fix = f"set {_KEY} to false, or run one replica a service, each with its --cpuset-cpus in container.extra_args"
        findings.warning("vllm.cpu_binding", message, fix)
    # Our --additional-config would hide that of a --config file.
    if chosen is not None or service.defaults < 2 or service.version < _ON_BY_DEFAULT or "config" in options:
        return {}
    # vLLM keeps only the dotted form if it gets both.
    if any(name.startswith(f"{_FLAG}.") for name in options):
        return {f"{_FLAG}.{_KEY}": False}
    whole = values.or_none(values.mapping, options.get(_FLAG, {}))
    return {} if whole is None else {_FLAG: {**whole, _KEY: False}}


def _may_overlap(layout: Layout, service: Service) -> bool:
    """Goes by the room that the replica leaves, and not by what is there, so that adding a service restarts nothing."""
    if any(word.startswith("--cpuset-cpus") for word in service.container.extra_args):
        return False
    sees_all = service.container.privileged and service.version >= _COUNTS_OTHER_DEVICES
    leaves_room = any(len(slot.devices) < len(slot.host.devices) for slot in layout.slots)
    return service.share_devices or (leaves_room and not sees_all)
