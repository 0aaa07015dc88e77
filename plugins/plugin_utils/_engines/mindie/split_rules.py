"""Checks a MindIE prefill or decode replica, and the two sides against each other."""

from __future__ import annotations

from collections import Counter

from ....module_utils._findings import Findings
from ..._planner.layout import Layout, Split
from ..._words import listed
from . import config_rules, daemons, global_table, replica_rules
from .config import config_of
from .plugins import SPECULATION_PLUGINS, plugins_in
from .sections import DEPLOY, MODEL, SCHEDULE, Config, sections

_MOST_SERVERS = 96
_MOST_TP = 16


def check_side(layout: Layout, findings: Findings) -> None:
    if layout.leader.hardware == "310p":
        findings.error("mindie.split", "310P cards have no network to send a KV cache over", "use A2 or A3")
    if daemons.asks_for_distribution(layout) and not daemons.is_distributed(layout):
        message = "a daemon for each dp rank needs every rank to lie within one host"
        findings.refuse("executor.unavailable", message, "raise dp, or use executor: mp")
    if layout.sizes["pp"] > 1:
        findings.error("mindie.split", "MindIE's controller knows no pipeline parallelism", "remove pp")
    if layout.sizes["tp"] > _MOST_TP:
        message = f"tp {layout.sizes['tp']} is above the {_MOST_TP} that MindIE's controller takes"
        findings.error("mindie.split", message, "use dp or cp for the rest")


def check(split: Split, findings: Findings) -> None:
    _check_keys(split, findings)
    _check_table(split, findings)
    configs = [config_of(split.prefill[0]), config_of(split.decode[0])]
    _check_caches(split, configs, findings)
    _check_roles(split, configs, findings)
    message = "the controller must reach each server's management port, where anyone can stop it through /stopService"
    findings.warning("mindie.management_exposed", message, "guard the servers' and the router's ports with a firewall")


def _check_keys(split: Split, findings: Findings) -> None:
    router = split.router[0].service
    if router.connector:
        message = f"connector is {router.connector}, but MindIE has only its own KV transfer"
        findings.refuse("key.unsupported", message, "remove connector")
    if router.router_args:
        findings.refuse("key.unsupported", "MindIE's coordinator takes no options", "remove router.args")
    if len(split.router) > 1:
        message = f"router.hosts has {len(split.router)} hosts, whose controllers would each give out the roles"
        findings.refuse("mindie.split", message, "name one host")
    config_rules.check_api_port(split.router[0].port, findings)
    replica_rules.check_addresses(split.router[0], findings)


def _check_table(split: Split, findings: Findings) -> None:
    layouts = split.replicas
    if len(layouts) > _MOST_SERVERS:
        message = f"{len(layouts)} replicas are more than the {_MOST_SERVERS} that MindIE's controller takes"
        findings.error("parallel.too_large", message, "split the service in two")
    hosts = Counter(host for layout in layouts if daemons.is_distributed(layout) for host in layout.hosts)
    if shared := [host for host, count in hosts.items() if count > 1]:
        message = "two replicas with a daemon for each dp rank share a host, where the controller expects only one"
        findings.about(hosts=shared).refuse("mindie.split", message, "give each whole hosts, or use executor: mp")
    families = sorted({layout.leader.hardware for layout in layouts if layout.in_service})
    if len(families) > 1:
        message = f"the vendor documents one machine type for both sides, and these are {listed(families)}"
        findings.warning("mindie.split_undocumented", message, "use like hosts")


def _check_caches(split: Split, configs: list[Config], findings: Findings) -> None:
    prefill, decode = map(sections, configs)
    for section, key in ((SCHEDULE, "cacheBlockSize"), (MODEL, "modelName")):
        if prefill[section][key] != decode[section][key]:
            message = f"{key} is {prefill[section][key]} for prefill and {decode[section][key]} for decode"
            findings.error("mindie.split", message, "give it once, for both")
    longest = min(prefill[DEPLOY]["maxInputTokenLen"], prefill[DEPLOY]["maxSeqLen"])
    if longest > decode[DEPLOY]["maxSeqLen"]:
        message = f"prefill takes inputs of {longest} tokens, and decode's max-seq-len is {decode[DEPLOY]['maxSeqLen']}"
        findings.warning("mindie.lengths", message, "raise it, or lower prefill's max-input-token-len")
    plugins = sorted({plugin for config in configs for plugin in plugins_in(config)})
    basic = not global_table.has_group_per_replica(split)
    if unlisted := [plugin for plugin in plugins if basic or plugin in SPECULATION_PLUGINS]:
        message = f"the vendor does not document {listed(unlisted)} for this kind of prefill and decode"
        findings.warning("mindie.split_undocumented", message, "remove it, unless your model's guide has it")


def _check_roles(split: Split, configs: list[Config], findings: Findings) -> None:
    prefill, decode = split.prefill[0], split.decode[0]
    if prefill.nodes != decode.nodes or global_table.has_dp_daemons(split):
        return  # Each replica gets its planned role. Otherwise the controller assigns the roles by a ratio.
    message = (
        f"MindIE picks the roles itself: it is asked for {len(split.prefill)} prefill and {len(split.decode)} decode, "
        "and any replica may get either"
    )
    ours, theirs = (sections(config) for config in configs)
    if dict(prefill.sizes) != dict(decode.sizes):
        fix = "give both sides the same parallel and number of devices, or different numbers of hosts"
        findings.error("mindie.split", "the sides differ in size, but MindIE picks the roles itself", fix)
    elif any(ours[section] != theirs[section] for section in (DEPLOY, SCHEDULE)):
        message += ", though their options differ"
    findings.warning("mindie.roles", message, "keep both sides alike, or give them different numbers of hosts")
