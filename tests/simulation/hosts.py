"""The simulated fleet with secrets on disk, builds behind a tag, versions that answer badly, and hosts that die."""

import hashlib
import json
import re
from functools import cache
from math import inf

from ansible_collections.npufleet.ascend.plugins.module_utils._containers.labels import pool_of

from ..unit.hosts_in_memory import UNREACHABLE
from ..unit.simulated_fleet import AT_ENDPOINT, OrderFails, SimulatedFleet, key_of
from .inventory import IMAGE
from .view import CRASHES, ENGINE, GARBLED, SLOW, FleetView, GatewayView, ReplicaView, VersionView, flaw_of

_KEY = re.compile(r"\w+-\w+-key-\d+")


def _release(spec):
    return spec["processes"][0]["env"].get("RELEASE", "")


def _place(key):
    name, *hosts = key.split()
    return name, tuple(hosts)


@cache
def _digest(key):
    return hashlib.sha256(key.encode()).hexdigest().upper()


class FaultyFleet(SimulatedFleet):
    def __init__(self, hosts, gateways):
        super().__init__(hosts, gateways)
        self.crashes = lambda spec: flaw_of(_release(spec)) == CRASHES
        self.before_order = self._fail_if_told
        self.newest_build, self.tags = "build-1", {}
        self.dead, self.alarms, self.misjudged = set(), set(), set()
        self.secrets, self.stored_keys, self.keys, self.figures = {}, {}, {}, {}
        self.failing_order, self.client_keys, self.awaited = None, set(), {}

    def kill_host(self, host):
        self.dead.add(host)
        self.silent[host] = UNREACHABLE

    def cut_off(self, host):
        self.silent[host] = UNREACHABLE

    def bring_back(self, host):
        self.dead.discard(host)
        del self.silent[host]

    def crash(self, name, host):
        self.containers[host, name].running = False

    def fail_an_order(self, request, chance):
        orders = request.get("orders", {}).get("orders")
        if orders:
            self.failing_order = json.loads(json.dumps(chance.choice(orders)))
            return self.failing_order["service"], self.failing_order["action"]
        return None

    def _fail_if_told(self, host, order):
        if order == self.failing_order:
            self.failing_order = None
            raise OrderFails("it went wrong")

    def reply(self, host, request, secrets):
        if host in self.silent:
            return self.silent[host]
        self.secrets = secrets
        parts = {
            "observe": self._observation,
            "observe_gateways": self._gateways,
            "inspect": self._inspection,
            "pull": self._pull,
            "orders": self.carry_out,
        }
        result = {kind: parts[kind](host, asked) for kind, asked in json.loads(json.dumps(request)).items()}
        self.failing_order = None
        return json.loads(json.dumps(result))

    def _pull(self, host, order):
        self.tags[host] = self.newest_build
        facts = {"content": self.newest_build, "architecture": "arm64", "soc_version": None, "found": {}}
        return {"id": self.newest_build, "facts": facts, "problem": None}

    def members_of(self, identity):
        members = super().members_of(identity)
        return [None if host in self.dead else member for host, member in zip(identity["members"], members)]

    def _observation(self, host, questions):
        self.seen[host]["images"][IMAGE] = self.tags.get(host)
        for device in self.seen[host]["npu"]["devices"]:
            is_faulty = (host, device["id"]) in self.alarms
            device.update(health="Alarm" if is_faulty else "OK")
        seen = super()._observation(host, questions)
        for member in seen["members"]:
            if member["verdict"] and member["identity"]["replica"] in self.misjudged:
                member["verdict"] = {"state": "not ready", "detail": "/health answers 503", "seconds": 0.1}
        return seen

    def _inspection(self, host, order):
        self.seen[host]["images"][IMAGE] = self.tags.get(host)
        return super()._inspection(host, order)

    def _to_member(self, host, order, wait_seconds):
        if order["action"] == "stage":
            identity = order["spec"]["identity"]
            pool = self.secrets["pools"][pool_of(identity)]
            key = pool["env"].get("VLLM_API_KEY") if order["spec"]["secret_names"] else None
            self.stored_keys[host, identity["replica"], identity["generation"]] = key
        return super()._to_member(host, order, wait_seconds)

    def _to_generations(self, place, order, container):
        generation = order["member"]["generation"]
        if order["action"] == "measure":
            self.figures[place, generation] = flaw_of(_release(container.spec))
        elif order["action"] == "judge":
            flaw, before = flaw_of(_release(container.spec)), self.figures.get((place, generation))
            if flaw != before and (flaw == GARBLED or (flaw == SLOW and before is not None)):
                raise OrderFails(f"it is {flaw}")
        super()._to_generations(place, order, container)

    def _start(self, place, spec):
        super()._start(place, spec)
        container = self.containers[place]
        self.keys[container.id] = self.stored_keys[(*place, spec["identity"]["generation"])]
        container.crashes |= any((place[0], device) in self.alarms for device in spec["devices"])

    def _gateways(self, host, questions):
        seen = super()._gateways(host, questions)
        for (at, name), proxy in self.proxies.items():
            if at == host:
                service = name.removeprefix(AT_ENDPOINT)
                report = seen["at_endpoint" if name != service else "gateways"][service]
                given = self.secrets["gateways"].get("ascend_endpoint" if name != service else name)
                if given and name == service:
                    report["is_current"] &= proxy["files"] == given["files"]
                if given and service in given["services"] and name != "ascend_endpoint":
                    report["is_current"] &= proxy["variants"][0] == given["services"][service]["variants"][0]["key"]
                seen["listening_ports"] = [*seen["listening_ports"], proxy["settings"]["port"]]
        return seen

    def _to_proxy(self, place, order, step):
        host, name = place
        service, settings = order["service"], order["action"] == "configure" and order["change"]["settings"]
        if settings and name == service and place not in self.proxies:
            taken = (p["settings"]["port"] for (at, n), p in self.proxies.items() if at == host and "/" not in n)
            if settings["port"] in taken:
                raise OrderFails("something already listens on the gateway's port")
        result = super()._to_proxy(place, order, step)
        proxy = self.proxies.get(place)
        if settings:
            given = self.secrets["gateways"]["ascend_endpoint" if name != service else name]
            proxy["files"] = given["files"]
            key = given["services"][service]["variants"][0]["key"] if service != "ascend_endpoint" else None
            earlier = [old for old in proxy.get("variants", []) if old != key]
            proxy["variants"] = [key, *earlier[:1], *(old for old in earlier[1:] if old in proxy["sent"].values())]
        if proxy:
            sent = proxy.get("sent", {})
            proxy["sent"] = {
                key: sent[key] if key in sent and not settings else self._variant(proxy, key) for key in proxy["routes"]
            }
        return result

    def _variant(self, proxy, key):
        name, hosts = _place(key)
        leader = self.containers.get((hosts[0], name))
        if leader and self.serves(leader.identity) and self.keys[leader.id] in proxy["variants"]:
            return self.keys[leader.id]
        return proxy.get("sent", {}).get(key, proxy["variants"][0])

    def view(self):
        stored = [(*place, g, mark) for place, own in self.generations.items() for g, (_, mark) in own.items()]
        specs = [both for own in self.generations.values() for both in own.values()] + list(self.shelf.values())
        keys = {host: set() for host in (*self.variables, *self.gateway_hosts)}
        for place in (*(entry[:3] for entry in stored), *self.shelf):
            keys[place[0]].add(self.stored_keys[place])
        gateways = tuple(self._gateway_views())
        for (host, _), proxy in self.proxies.items():
            keys[host].update(proxy["variants"])
        return FleetView(
            replicas=(*self._replica_views(), *self._foreign_views()),
            gateways=gateways,
            restorable=frozenset(
                (s["identity"]["service"], _place(key_of(s["identity"]))) for s, mark in specs if mark
            ),
            keys_on_disk=keys,
            dead=frozenset(self.dead),
            cut_off=frozenset(self.silent.keys() - self.dead),
            alarms=frozenset(self.alarms),
            newest_build=self.newest_build,
        )

    def _replica_views(self):
        groups = {}
        for container in self.containers.values():
            groups.setdefault((key_of(container.identity), container.identity["generation"]), []).append(container)
        for members in groups.values():
            spec, identity = members[0].spec, members[0].identity
            size = len(identity["devices"]) * len(identity["members"])
            yield ReplicaView(
                service=identity["service"],
                name=identity["replica"],
                hosts=tuple(identity["members"]),
                devices=tuple(identity["devices"]),
                role=identity["role"],
                ids=frozenset(member.id for member in members),
                version=VersionView(_release(spec), size, spec["image_id"]) if size else None,
                key=self.keys[members[0].id],
                runs=any(member.running for member in members),
                answers=self.serves(identity),
                is_draining=any(member.draining for member in members),
            )

    def _foreign_views(self):
        for old in (old for old in self.foreign.values() if old.host == old.group[0]):
            yield ReplicaView(
                service=old.name.split("-")[1],
                name=old.name,
                hosts=old.group,
                devices=tuple(old.devices),
                role=ENGINE,
                ids=frozenset([old.name]),
                version=None,
                key=None,
                runs=any(self.foreign[host, old.name].running for host in old.group),
                answers=self.foreign_serves(old) and self.dead.isdisjoint(old.group),
                is_foreign=True,
            )

    def _gateway_views(self):
        for (host, name), proxy in self.proxies.items():
            if host in self.dead or name == "ascend_endpoint":
                continue
            whole = self.proxies.get((host, "ascend_endpoint")) if name.startswith(AT_ENDPOINT) else proxy
            if whole is None:
                continue
            listed = whole["files"].get("keys") or whole["files"].get("teams.tsv", "")
            drained = (
                key
                for (at, key), since in self._drained_at.items()
                if at == (host, name) and self.now < since + self.request_seconds
            )
            yield GatewayView(
                host=host,
                port=whole["settings"]["port"],
                service=name.removeprefix(AT_ENDPOINT),
                client_keys=frozenset(key for key in self.client_keys if _digest(key) in listed),
                rotation={_place(key): proxy["sent"][key] for key in proxy["routes"]},
                finishing=frozenset(map(_place, drained)),
            )
