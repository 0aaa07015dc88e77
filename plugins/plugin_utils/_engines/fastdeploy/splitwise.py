"""Sets up and checks prefill and decode, which FastDeploy calls splitwise and coordinates through Redis."""

from __future__ import annotations

from ....module_utils._findings import Findings
from ..._inventory import addresses
from ..._inventory.command_line import Options
from ..._inventory.fields import read_value
from ..._inventory.service import Service
from ..._planner.layout import Split
from ..._words import listed
from . import flags


def scheduler(service: Service) -> str:
    return str(service.options.get("scheduler-name", "local")) if service.role == "mixed" else "splitwise"


def topic(service: Service) -> str:
    """Returns the Redis topic. With FastDeploy's default, services on one Redis would get each other's requests."""
    return str(service.options.get("scheduler-topic", service.name))


def protocols(service: Service, findings: Findings) -> list[str]:
    by_key = service.connector and read_value(service.connector, flags.PROTOCOLS, findings, "connector")
    by_flag = service.options.get("cache-transfer-protocol")
    if by_key and by_flag and set(by_key) != set(by_flag):
        message = f"connector is {service.connector}, but --cache-transfer-protocol is {','.join(by_flag)}"
        findings.refuse("args.conflict", message, "they mean the same; keep one of them")
    return sorted(by_key or by_flag or ["rdma"], reverse=True)


def agreement(service: Service) -> Options:
    """Returns the flags, with their values, that must be the same on prefill and decode."""
    return {
        "scheduler-host": service.options.get("scheduler-host", "127.0.0.1"),
        "scheduler-port": service.options.get("scheduler-port", 6379),
        "scheduler-topic": topic(service),
        "block-size": service.options.get("block-size", 64),
    }


def check(split: Split, findings: Findings) -> None:
    services = split.member_services
    for flag in agreement(services[0]):
        found = sorted({str(agreement(service)[flag]) for service in services})
        if len(found) > 1:
            message = f"prefill and decode must agree on --{flag}, and have {listed(found)}"
            findings.error("fastdeploy.splitwise", message, "give it once, for both")
    if len({service.secret_env.get(flags.SECRET_FLAGS["scheduler-password"]) for service in services}) > 1:
        message = "prefill and decode have different passwords for Redis"
        findings.error("fastdeploy.splitwise", message, "give it once, for both")
    hosts = [{host for layout in side for host in layout.hosts} for side in (split.prefill, split.decode)]
    redis = agreement(services[0])["scheduler-host"]
    is_local = redis == "localhost" or addresses.is_loopback(redis) or addresses.is_wildcard(redis)
    if is_local and len(hosts[0] | hosts[1]) > 1:
        message = f"each host would look for Redis on its own {redis}, so prefill and decode would not meet"
        findings.error("fastdeploy.redis", message, "run Redis 6.2 or later, and set --scheduler-host to its address")
    _check_transfer(split, hosts[0], hosts[1], findings)


def _check_transfer(split: Split, prefill_hosts: set[str], decode_hosts: set[str], findings: Findings) -> None:
    prefill, decode = split.prefill[0], split.decode[0]
    common = set(protocols(prefill.service, Findings())) & set(protocols(decode.service, Findings()))
    if not common:
        message = "prefill and decode have no --cache-transfer-protocol in common"
        findings.error("fastdeploy.splitwise", message, "give it once, with the key connector")
    elif common == {"ipc"} and len(prefill_hosts | decode_hosts) > 1:
        findings.error("fastdeploy.transfer", "ipc cannot carry the KV cache between hosts", "use connector: rdma")
    elif "ipc" in common and prefill_hosts & decode_hosts and not _shares_the_host(prefill.service, decode.service):
        message = "ipc copies between the devices of prefill and decode, which their containers keep apart"
        fix = "use connector: rdma, or make both privileged, with --ipc=host and --pid=host in container.extra_args"
        findings.warning("fastdeploy.transfer", message, fix)
    if prefill.sizes["tp"] != decode.sizes["tp"]:
        message = (
            f"prefill has tp {prefill.sizes['tp']} and decode {decode.sizes['tp']}; the transfer pairs them by rank"
        )
        findings.warning("fastdeploy.transfer", message, "use one tp, unless the image is known to regroup the cache")
    if any(side.sizes["dp"] % side.nodes for side in (prefill, decode)):
        message = "a dp rank of prefill or decode spans hosts, which later releases refuse with rdma"
        findings.warning("fastdeploy.transfer", message, "keep tp within a host")


def _shares_the_host(*services: Service) -> bool:
    return all(s.container.privileged and "--ipc" in " ".join(s.container.extra_args) for s in services)
