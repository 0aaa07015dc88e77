"""Builds the config, variables and ports with which prefill and decode transfer KV caches."""

from __future__ import annotations

from dataclasses import replace

from ....module_utils._findings import Findings
from ..._inventory import values
from ..._inventory.fields import read_value
from ..._inventory.service import SIDES, Service
from ..._inventory.values import RawMapping
from ..._planner.engine import Port
from ..._planner.layout import Layout, Split
from ..spelling import Computed
from . import connectors, datadist
from .connectors import DATADIST, EXTRA, FLAG
from .modes import Mode
from .settings import as_mapping

_ROLES = {"prefill": "kv_producer", "decode": "kv_consumer"}
# Mooncake's transport picks ports at random below 36000. Each range holds a block for every device id.
_PORT_BLOCKS = {"prefill": range(36000, 38000, 100), "decode": range(38000, 40000, 100)}
_SHARED_PORT_BLOCKS = range(40000, 59000, 64)
_DATADIST_CONFIG = {
    "kv_buffer_device": "npu",
    "kv_parallel_size": 1,
    "kv_connector_module_path": "vllm_ascend.distributed.llmdatadist_c_mgr_connector",
}


def with_connector(layout: Layout, split: Split, service: Service, findings: Findings) -> Service:
    """Returns the service with its connector's full --kv-transfer-config and variables."""
    connectors.check(service, findings)
    _section(service.options, FLAG, f"--{FLAG}", findings)  # Reports it if it is no mapping.
    given, env = dict(as_mapping(service.options, FLAG)), dict(service.env)
    entry = connectors.own_entry(given)
    config = _config(layout, split, service, entry, findings)
    if entry is not given:
        _set_computed(given, "kv_role", Computed(_ROLES[layout.role], "the side"), findings)
        entries = [config if other is entry else other for other in connectors.entries(given)]
        config = {**given, EXTRA: {**given[EXTRA], "connectors": entries}}
    if connectors.of(service) is DATADIST:
        variable = datadist.port_variable(service)
        env[variable] = str(_first_port(layout, env.get(variable), variable, findings))
        _set_computed(env, datadist.PATH_VARIABLE, Computed(datadist.PATH, "the hosts of prefill and decode"), findings)
    options = {name: value for name, value in service.options.items() if name.partition(".")[0] != FLAG}
    return replace(service, options={**options, FLAG: config}, env=env)


def ports(layout: Layout, mode: Mode, node: int) -> list[Port]:
    """Lists a member's transfer ports, one for each device. `layout` must have been through `with_connector`."""
    service, ranks_before = layout.service.on(layout.hosts[node]), node * layout.per_node
    if connectors.of(service) is DATADIST:
        first = int(service.env[datadist.port_variable(service)]) + (ranks_before if mode is Mode.EXTERNAL else 0)
    else:
        first = int(connectors.own_entry(service.options[FLAG])["kv_port"]) + ranks_before
    return [Port(first + rank, f"KV transfer of {layout.role}", for_peers=True) for rank in range(layout.per_node)]


def sizes(split: Split) -> dict[str, RawMapping]:
    """Returns the parallel sizes of one replica of each side, as the connector's config states them."""
    found: dict[str, RawMapping] = {}
    for side, layout in zip(SIDES, (split.prefill[0], split.decode[0])):
        found[side] = {"dp_size": layout.sizes["dp"], "tp_size": layout.sizes["tp"]}
        if layout.sizes["pp"] > 1:
            partition = layout.leader_service.env.get("VLLM_PP_LAYER_PARTITION")
            found[side].update(pp_size=layout.sizes["pp"], **({"pp_layer_partition": partition} if partition else {}))
    return found


def _config(layout: Layout, split: Split, service: Service, given: RawMapping, findings: Findings) -> RawMapping:
    connector = connectors.of(service)
    config = {**(_DATADIST_CONFIG if connector is DATADIST else {}), **given}
    if config.get("kv_connector") != "MooncakeConnector":  # With its module, that is the name of the class.
        config["kv_connector"] = connector.name
    _set_computed(config, "kv_role", Computed(_ROLES[layout.role], "the side"), findings)
    port = _first_port(layout, given.get("kv_port"), "kv_port", findings)
    if str(given.get("kv_port")) != str(port):
        config["kv_port"] = port
    if connector is not DATADIST:
        config[EXTRA] = extra = _section(given, EXTRA, EXTRA, findings)
        for side, planned in sizes(split).items():
            extra[side] = stated = _section(extra, side, f"{EXTRA}.{side}", findings)
            for key, size in {**({"pp_size": 1} if "pp_size" in stated else {}), **planned}.items():
                source = f"{side}.env" if key == "pp_layer_partition" else f"{side}.parallel"
                _set_computed(stated, key, Computed(size, source), findings, f"{EXTRA}.{side}.")
    return config


def _section(within: RawMapping, key: str, label: str, findings: Findings) -> RawMapping:
    given = within.get(key)
    return {} if given is None else dict(read_value(given, values.mapping, findings, label) or {})


def _set_computed(settings: RawMapping, key: str, planned: Computed, findings: Findings, prefix: str = "") -> None:
    if settings.get(key) is not None:
        planned.check(prefix + key, settings[key], findings)
    settings[key] = planned.value


def _first_port(layout: Layout, given: object, label: str, findings: Findings) -> int:
    if given is not None and (port := read_value(given, values.integer(1024, 65535), findings, label)):
        # It moves past the ports that the replicas before this one take on the same hosts.
        return int(port) + layout.distance * layout.nodes
    return layout.port_block(_PORT_BLOCKS[layout.role], _SHARED_PORT_BLOCKS)
