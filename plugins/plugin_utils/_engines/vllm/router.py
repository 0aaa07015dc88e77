"""Builds what the router of a prefill/decode service runs: the example proxy in vllm-ascend's image."""

from __future__ import annotations

from collections.abc import Sequence
from ipaddress import IPv4Address

from ....module_utils._findings import Findings
from ..._inventory import addresses
from ..._inventory.service import Service
from ..._inventory.values import Version, version_text
from ..._planner.engine import Launch, Port, Probe, Process, RouterBackend, RouterRequest
from ..._planner.layout import Layout, Split
from ..._words import listed
from ..writing import no_proxy_defaults, variables, with_modules
from . import connectors, lora, modes

_EXAMPLES = "/vllm-workspace/vllm-ascend/examples"
_CHANGES_BACKENDS = (0, 13, 0)
_PLANNED_FLAGS = ("host", "port", "prefiller-hosts", "prefiller-ports", "decoder-hosts", "decoder-ports")
# The proxy's flags, each with the release that brought it.
_COMMON_FLAGS = dict.fromkeys(("max-retries", "retry-delay"), (0, 9, 1))
_PULL_FLAGS = {
    **_COMMON_FLAGS,
    **dict.fromkeys(("max-waiting-retries", "waiting-retry-interval"), _CHANGES_BACKENDS),
    **dict.fromkeys(("workers", "log-level"), (0, 21, 0)),
}
# The proxy sends this variable to the engines as its key. A shell copies the secret, which keeps it out of the plan.
_WITH_KEY = ("bash", "-c", 'OPENAI_API_KEY=$VLLM_API_KEY exec "$@"', "router")


def launch(layout: Layout, split: Split, findings: Findings) -> Launch:
    service, slot, prefill = layout.service, layout.slots[0], split.prefill[0].service
    pushes = connectors.of(split.prefill[0].leader_service).pushes
    version = service.version if service.image == prefill.image else service.engine.version_in(service.image)
    replicas = split.replicas
    # The proxy's routes for changing backends cannot read an IPv6 address.
    has_ipv6 = any(":" in host for host, __ in _servers(replicas))
    changes_backends = not pushes and version >= _CHANGES_BACKENDS and not has_ipv6
    listen = _callback_address(layout, findings) if pushes else layout.listen(slot)
    directory = "disaggregated_prefill_v1" if version >= (0, 10, 0) else "disaggregate_prefill_v1"
    script = f"{_EXAMPLES}/{directory}/load_balance_proxy_{'layerwise_' if pushes else ''}server_example.py"
    argv = ["python3", script, "--host", listen, "--port", str(layout.port)]
    for name, side in (("prefiller", split.prefill), ("decoder", split.decode)):
        serving = [replica for replica in side if replica.in_service or changes_backends]
        hosts, ports = zip(*_servers(serving or side))
        argv += [f"--{name}-hosts", *hosts, f"--{name}-ports", *map(str, ports)]
    if changes_backends and "--waiting-retry-interval" not in service.router_args:
        argv += ["--waiting-retry-interval", "1"]  # How long a replica that has come back stays unused.
    _check_args(service, pushes, version, findings)
    if service.api_key:
        argv = [*_WITH_KEY, *argv]
    url = layout.api_url(slot, layout.port)
    env = variables(service, {"PYTHONUNBUFFERED": "1", **no_proxy_defaults(service)}, {}, findings)
    probe = Probe(url, service.served_name, f"{url}/healthcheck", metrics_url="", progress_metrics="")
    router = Launch(
        processes=[Process([*argv, *service.router_args], env)],
        probes=[probe._replace(key_variable=service.engine.key_variable) if service.api_key else probe],
        ports=[Port(layout.port, "the router", for_peers=pushes)],
        backends=[backend for replica in replicas for backend in _backends(url, replica)] if changes_backends else (),
    )
    return with_modules(router, {"sitecustomize": lora.ROUTE_GUARD}) if service.defaults >= 3 else router


def _servers(replicas: Sequence[Layout]) -> list[tuple[str, int]]:
    return [
        (addresses.reachable(replica.listen(slot), slot.host.address), port)
        for replica in replicas
        for node, slot in enumerate(replica.slots)
        for port in modes.api_ports(replica, node)
    ]


def _backends(url: str, replica: Layout) -> list[RouterBackend]:
    """Returns the calls that add and remove each host of a replica.

    From 0.21 a busy proxy refuses a name that it has just removed, so each host gets aliases.
    """
    servers, backends = _servers([replica]), []
    for address in dict(servers):
        body = {"type": replica.role, "instances": [f"{{alias}}:{port}" for host, port in servers if host == address]}
        join, leave = ([RouterRequest("POST", f"{url}/instances/{verb}", body)] for verb in ("add", "remove"))
        backends.append(RouterBackend(replica, join, leave, repeats_join=True, aliases=_spellings(address)))
    return backends


def _spellings(address: str) -> list[str]:
    """Lists equivalent spellings of an IPv4 address: the C library also reads it as zero-padded hexadecimal."""
    if addresses.as_address(address) is None:  # A placeholder, in a plan made without the host.
        return [address]
    return [address, *(f"0x{int(IPv4Address(address)):0{digits}x}" for digits in range(8, 23))]


def _callback_address(layout: Layout, findings: Findings) -> str:
    """Returns the layerwise proxy's listen address. Decode calls it back there, so it cannot be a wildcard."""
    listen = layout.listen(layout.slots[0])
    address = addresses.reachable(listen, layout.leader.address)
    if address != listen:
        message = f"the layerwise proxy refuses to listen on {listen}, so it takes its host's address"
        findings.warning("split.advice", message, "move listen into prefill and decode, or remove it")
    if ":" in address:
        message = f"the layerwise proxy cannot tell decode to call back at the IPv6 address {address}"
        findings.error("host.address", message, "give the router's host an IPv4 ascend_address")
    return address


def _check_args(service: Service, pushes: bool, version: Version, findings: Findings) -> None:
    known = _COMMON_FLAGS if pushes else _PULL_FLAGS
    for name in (word[2:] for word in service.router_args if word.startswith("--")):
        if any(planned.startswith(name) for planned in _PLANNED_FLAGS):
            fix = "remove it: it follows from listen, port, prefill and decode"
            findings.refuse("args.computed", f"router.args has --{name}, which the plan sets", fix)
        elif name not in known:
            message = f"router.args has --{name}, which is not a known flag of this proxy, and is passed on"
            findings.warning("args.unknown_flag", message, f"it takes {listed(f'--{flag}' for flag in known)}")
        elif version < known[name]:
            message = f"the proxy's --{name} came with {version_text(known[name])}, and this is {version_text(version)}"
            findings.error("args.version", message, "remove it, or give the router a newer image")
