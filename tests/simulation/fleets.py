"""Draws the inventory with which a sequence begins."""

from dataclasses import replace

from .inventory import DEVICES_PER_HOST, WrittenInventory, WrittenService

_SERVED_NAMES = ("chat", "code", "math")
_FIRST_GATEWAY_PORT = 9000


def draw_inventory(chance):
    hosts = tuple(f"npu-{n}" for n in range(1, chance.choice((3, 4, 4, 5, 6)) + 1))
    gateway_hosts = tuple(f"gw-{n}" for n in range(1, chance.choice((0, 1, 1, 1, 2)) + 1))
    team_key = "all-team-key-1" if gateway_hosts and chance.random() < 0.35 else None
    inventory = WrittenInventory(hosts, gateway_hosts, team_key=team_key)
    unnamed, devices_left = list(hosts), len(hosts) * DEVICES_PER_HOST
    for number, name in enumerate(_SERVED_NAMES[: chance.choice((1, 1, 2, 2, 3))]):
        service = _placed(WrittenService(name, name), chance, unnamed)
        needs = len((*service.hosts, *service.spares)) * DEVICES_PER_HOST or service.replicas * service.size
        if needs > devices_left or len(service.hosts) * DEVICES_PER_HOST < service.size * bool(service.hosts):
            continue
        devices_left -= needs
        unnamed = [host for host in unnamed if host not in (*service.hosts, *service.spares)]
        if gateway_hosts and chance.random() < (0.4 if team_key else 0.85):
            service = replace(service, gateway_port=_FIRST_GATEWAY_PORT + number, client_key=f"{name}-client-key-1")
        inventory = inventory.with_service(service, **_options(service, chance))
    return inventory if inventory.services else draw_inventory(chance)


def _placed(service, chance, hosts):
    """One of the ways to say where a service runs. It may name the first of these hosts."""
    kind = chance.choice(("anywhere",) * 5 + ("fills",) * 3 + ("counted", "spares", "spares", "split", "wide"))
    size, count = chance.choice((2, 4, 4, 8)), chance.choice((1, 1, 2, 2, 3, 4))
    if kind == "anywhere" or len(hosts) < 2:
        return replace(service, size=size, replicas=count)
    if kind == "split":
        return replace(service, size=max(size, 4), hosts=tuple(hosts[:2]), is_split=True)
    if kind == "wide":
        width = 4 if len(hosts) >= 4 and count > 1 else 2
        has_spare = len(hosts) > width and chance.random() < 0.5
        spares = tuple(hosts[width : width + has_spare])
        return replace(service, size=2 * DEVICES_PER_HOST, hosts=tuple(hosts[:width]), spares=spares)
    named = tuple(hosts[: min(chance.choice((1, 2, 2, 3)), len(hosts) - 1)])
    if kind == "counted":
        return replace(service, size=size, hosts=named, replicas=min(count, len(named) * DEVICES_PER_HOST // size))
    return replace(service, size=max(size, 4), hosts=named, spares=(hosts[len(named)],) if kind == "spares" else ())


def _options(service, chance):
    return {
        "has_pool": chance.random() < 0.12,
        "engine_key": f"{service.name}-engine-key-1" if chance.random() < 0.5 else None,
        "max_unavailable": chance.choice((1, 1, 1, 1, 2, "50%")),
        "max_surge": chance.choice((None,) * 6 + (0, 1, 2)) if service.replicas else None,
        "rollback": chance.choice((True, True, True, True, "service", "service", False)),
        "gate": chance.choice((None, None, None, None, True, True, False)),
        "pull": chance.choice(("missing",) * 5 + ("always",)),
    }
