"""The KV connectors that pair prefill with decode: which one a side uses, and its config, variables and ports."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any, NamedTuple

from ....module_utils._findings import Findings
from ..._inventory import values
from ..._inventory.fields import read_value
from ..._inventory.service import SIDES, Service
from ..._inventory.values import RawMapping, Version, version_text
from ..._planner.engine import Port
from ..._planner.layout import Layout, Split
from ..._words import listed, shown
from ..writing import Computed
from . import datadist, model_rules
from .model_rules import has_state_layers, with_overrides
from .modes import Mode
from .options import as_mapping, tokens

FLAG = "kv-transfer-config"
EXTRA = "kv_connector_extra_config"

_INTERLEAVE = "cp-kv-cache-interleave-size"
_ROLES = {"prefill": "kv_producer", "decode": "kv_consumer"}
# Mooncake's transport picks ports at random below 36000. Each range holds a block for every device id.
_PORT_BLOCKS = {"prefill": range(36000, 38000, 100), "decode": range(38000, 40000, 100)}
_SHARED_PORT_BLOCKS = range(40000, 59000, 64)
_DATADIST_CONFIG = {
    "kv_buffer_device": "npu",
    "kv_parallel_size": 1,
    "kv_connector_module_path": "vllm_ascend.distributed.llmdatadist_c_mgr_connector",
}


class Connector(NamedTuple):
    name: str
    short_name: str
    first: Version
    # Decode gets the request first and calls the router back, and prefill then pushes the cache.
    pushes: bool = False


MOONCAKE = Connector("MooncakeConnectorV1", "mooncake", (0, 10, 1))
LAYERWISE = Connector("MooncakeLayerwiseConnector", "layerwise", (0, 11, 0), pushes=True)
HYBRID = Connector("MooncakeHybridConnector", "hybrid", (0, 20, 2))
DATADIST = Connector("LLMDataDistCMgrConnector", "llmdatadist", (0, 9, 1))
PULL = Connector("MooncakeConnectorV2", "pull", (0, 28, 0))
PUSH = Connector("MooncakePushConnector", "push", (0, 35, 0), pushes=True)
_TO_HOST = Connector("MooncakeD2RHConnectorV1", "d2rh", (0, 29, 0))
_SPARSE_TO_HOST = Connector("SfaRemoteD2HConnector", "sfa", (0, 26, 0), pushes=True)
_ALL = (MOONCAKE, LAYERWISE, HYBRID, PULL, PUSH, _TO_HOST, _SPARSE_TO_HOST, DATADIST)
# The scheduler of these connectors listens too: one port for each dp rank, after those of all devices.
_WITH_SCHEDULER_PORTS = (PULL, PUSH)
_BY_SPELLING = {
    spelling: connector
    for connector in _ALL
    for spelling in (connector.name.lower(), connector.short_name, f"mooncake{connector.short_name}")
} | {"mooncakev1": MOONCAKE, "mooncakev2": PULL, "mooncakepullconnector": PULL}
_WITHOUT_DATADIST = (0, 12, 0)


def of(service: Service) -> Connector:
    """Returns the connector that a service names, or else the default of its release."""
    entry = own_entry(as_mapping(service.options, FLAG))
    named = _named(service.connector) or _named_by(entry)
    if not named and _is_newer(service) and (name := service.connector or entry.get("kv_connector")):
        return Connector(str(name), "", service.version)
    return named or (MOONCAKE if service.version >= _WITHOUT_DATADIST else DATADIST)


def _is_newer(service: Service) -> bool:
    return service.version > service.engine.newest


def role(service: Service) -> str | None:
    """Returns the kv_role in a service's --kv-transfer-config, if it has one."""
    return str(found) if (found := as_mapping(service.options, FLAG).get("kv_role")) else None


def own_entry(config: RawMapping) -> RawMapping:
    """Returns the part of a transfer config that pairs prefill with decode. A MultiConnector also lists others."""
    return next(filter(_named_by, entries(config)), config)


def entries(config: RawMapping) -> list[Any]:
    extra = config.get(EXTRA)
    found = extra.get("connectors") if isinstance(extra, dict) else None
    return found if isinstance(found, list) and config.get("kv_connector") == "MultiConnector" else []


def _check(service: Service, findings: Findings) -> None:
    entry, connector = own_entry(as_mapping(service.options, FLAG)), of(service)
    for text, meant in ((service.connector, _named(service.connector)), (entry.get("kv_connector"), _named_by(entry))):
        if text == connector.name and connector not in _ALL:
            message = f"the connector {shown(text)} is not known, and is planned like {MOONCAKE.name}"
            findings.warning("split.connector", message, "check that this release has it")
        elif text is not None and meant is None:
            why = "is upstream vLLM's own" if text == "MooncakeConnector" else "does not pair prefill with decode"
            fix = f"use {listed((known.name for known in _ALL), 'or')}"
            findings.refuse("split.connector", f"the connector {shown(text)} {why}", fix)
        elif meant not in (None, connector):
            findings.refuse("args.conflict", f"connector is {service.connector}, but --{FLAG} has {text}", "keep one")
    version = version_text(service.version)
    if service.version < connector.first or (connector is DATADIST and service.version == (0, 9, 2)):
        findings.error("split.connector", f"vllm-ascend {version} has no {connector.name}", "use a newer image")
    elif connector is DATADIST and service.version >= _WITHOUT_DATADIST:
        message = f"{connector.name} was last in vllm-ascend 0.11, and this is {version}"
        findings.error("split.connector", message, f"use {MOONCAKE.name}")


def _named(text: object) -> Connector | None:
    return _BY_SPELLING.get(re.sub(r"[-_ ]", "", str(text).lower()))


def _named_by(entry: object) -> Connector | None:
    if not isinstance(entry, dict):
        return None
    # Older recipes name the class and its module, in place of the registered name.
    if entry.get("kv_connector") == "MooncakeConnector" and "vllm_ascend" in str(entry.get("kv_connector_module_path")):
        return MOONCAKE
    return _named(entry.get("kv_connector"))


def with_connector(layout: Layout, split: Split, service: Service, findings: Findings) -> Service:
    """Returns the service with its connector's full --kv-transfer-config and variables."""
    _check(service, findings)
    _section(service.options, FLAG, f"--{FLAG}", findings)  # Reports it if it is no mapping.
    given, env = dict(as_mapping(service.options, FLAG)), dict(service.env)
    entry = own_entry(given)
    config = _config(layout, split, service, entry, findings)
    if entry is not given:
        _set_computed(given, "kv_role", Computed(_ROLES[layout.role], "the side"), findings)
        listed_here = [config if other is entry else other for other in entries(given)]
        config = {**given, EXTRA: {**given[EXTRA], "connectors": listed_here}}
    if of(service) is DATADIST:
        variable = datadist.port_variable(service)
        env[variable] = str(_first_port(layout, env.get(variable), variable, findings))
        _set_computed(env, datadist.PATH_VARIABLE, Computed(datadist.PATH, "the hosts of prefill and decode"), findings)
    options = {name: value for name, value in service.options.items() if name.partition(".")[0] != FLAG}
    return replace(service, options={**options, FLAG: config}, env=env)


def ports(layout: Layout, mode: Mode, node: int) -> list[Port]:
    """Lists a member's transfer ports, one for each device. `layout` must have been through `with_connector`."""
    service, ranks_before = layout.service.on(layout.hosts[node]), node * layout.per_node
    if of(service) is DATADIST:
        first = int(service.env[datadist.port_variable(service)]) + (ranks_before if mode is Mode.EXTERNAL else 0)
    else:
        first = int(own_entry(service.options[FLAG])["kv_port"]) + ranks_before
    numbers = list(range(first, first + layout.per_node))
    if of(service) in _WITH_SCHEDULER_PORTS:
        led_here = (rank for rank in range(layout.sizes["dp"]) if rank * layout.rank_size // layout.per_node == node)
        numbers += [first - ranks_before + layout.world + rank for rank in led_here]
    return [Port(number, f"KV transfer of {layout.role}", for_peers=True) for number in numbers]


def side_sizes(split: Split) -> dict[str, RawMapping]:
    """Returns the parallel sizes of one replica of each side, as the connector's config states them."""
    found: dict[str, RawMapping] = {}
    for side, layout in zip(SIDES, (split.prefill[0], split.decode[0])):
        found[side] = {"dp_size": layout.sizes["dp"], "tp_size": layout.sizes["tp"]}
        if layout.sizes["pp"] > 1:
            partition = layout.leader_service.env.get("VLLM_PP_LAYER_PARTITION")
            found[side].update(pp_size=layout.sizes["pp"], **({"pp_layer_partition": partition} if partition else {}))
    return found


def _config(layout: Layout, split: Split, service: Service, given: RawMapping, findings: Findings) -> RawMapping:
    connector = of(service)
    config = {**(_DATADIST_CONFIG if connector is DATADIST else {}), **given}
    if config.get("kv_connector") != "MooncakeConnector":  # With its module, that is the name of the class.
        config["kv_connector"] = connector.name
    _set_computed(config, "kv_role", Computed(_ROLES[layout.role], "the side"), findings)
    port = _first_port(layout, given.get("kv_port"), "kv_port", findings, 1 + (connector in _WITH_SCHEDULER_PORTS))
    if str(given.get("kv_port")) != str(port):
        config["kv_port"] = port
    if connector is not DATADIST:
        config[EXTRA] = extra = _section(given, EXTRA, EXTRA, findings)
        for side, planned in side_sizes(split).items():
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


def _first_port(layout: Layout, given: object, label: str, findings: Findings, for_each_device: int = 1) -> int:
    if given is not None and (port := read_value(given, values.integer(1024, 65535), findings, label)):
        # The given port moves past the ports that earlier replicas take on the same hosts.
        return int(port) + layout.distance * layout.nodes * for_each_device
    return layout.port_block(_PORT_BLOCKS[layout.role], _SHARED_PORT_BLOCKS)


def with_interleave(layout: Layout, service: Service, findings: Findings) -> Service:
    """Sets the interleave size of cp and dcp to the block size, since KV transfer moves whole blocks."""
    options = service.options
    if layout.sizes["cp"] * layout.sizes["dcp"] == 1 or not role(service) or service.version < (0, 13, 0):
        return service
    model = with_overrides(layout.model, service)
    # The blocks of a model with state layers grow to hold a state, whatever is asked for.
    block = None if has_state_layers(model) else model_rules.block_size(model, service)
    older = f"d{_INTERLEAVE}"
    flag = older if (tokens(options.get(older)) or 1) > 1 else _INTERLEAVE
    message = f"with KV transfer and cp or dcp, --{flag} must equal the block size"
    if flag in options:
        if block and tokens(options[flag]) != block:
            findings.error(
                "vllm.feature", f"{message} of {block}, and is {options[flag]}", f"use {block}, or remove it"
            )
    elif block and "config" not in options:
        return replace(service, options={**options, flag: block})
    else:
        findings.warning("split.advice", f"{message}, which the plan cannot tell here", "set it in args")
    return service
