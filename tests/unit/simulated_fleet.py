"""Hosts in memory that also carry out orders. They refuse what a real fleet would suffer from."""

import copy
import json
from dataclasses import dataclass, field
from itertools import count

from ansible_collections.npufleet.ascend.plugins.module_utils._containers.history import updated
from ansible_collections.npufleet.ascend.plugins.plugin_utils._jobs.jobs import JOBS
from ansible_collections.npufleet.ascend.plugins.plugin_utils._jobs.rolling import RollingOut
from ansible_collections.npufleet.ascend.plugins.plugin_utils._jobs.stage import Context, End
from ansible_collections.npufleet.ascend.plugins.plugin_utils._state.observations import Observations
from ansible_collections.npufleet.ascend.plugins.plugin_utils._state.questions import observation_calls

from ..planning import inventory_of
from .hosts_in_memory import NO_GATEWAY, SERVING, Hosts, builds_of, member_of, stored_of

LOCK_SECONDS = 90
# Among the proxies, this stands before the name of a service's part of the endpoint.
AT_ENDPOINT = "endpoint/"
_IDS = count(1)


class Killed(Exception):
    """The controller was killed."""


class OrderFails(Exception):
    pass


@dataclass
class Container:
    spec: dict
    ready_at: float
    running: bool = True
    crashes: bool = False
    draining: bool = False
    id: str = field(default_factory=lambda: f"{next(_IDS):064x}")

    @property
    def identity(self):
        return self.spec["identity"]


@dataclass
class Foreign:
    """A container that somebody started by hand."""

    host: str
    name: str
    devices: list
    ports: list
    # The hosts on which containers of its name serve together.
    group: tuple
    # The devices that it was given, if those are more than it uses.
    sees: list = None
    running: bool = True
    ready_at: float = 0
    restart_policy: str = "always"
    no_way_back: str = None
    # What a run noted on the host before it stopped it.
    record: dict = None

    def described(self):
        if self.record and not self.running:
            return {**self.record, "active": False}
        return {
            "runtime": "docker",
            "id": self.name,
            "name": self.name,
            "unit": None,
            "no_way_back": self.no_way_back,
            "is_deleted_on_stop": False,
            **dict.fromkeys(("active", "was_active"), self.running),
            "devices": self.devices if self.running else [],
            "ports": self.ports if self.running else [],
            "given_devices": self.sees or self.devices,
            "restart_policy": self.record["restart_policy"] if self.record else self.restart_policy,
        }


def key_of(identity):
    return " ".join((identity["replica"], *identity["members"]))


def _add_route(proxy, route):
    others = {key: old for key, old in proxy["routes"].items() if key.split()[0] != route["key"].split()[0]}
    proxy["routes"] = {**others, route["key"]: route}


class SimulatedFleet(Hosts):
    def __init__(self, hosts, gateways=0):
        super().__init__(hosts)
        self.gateway_hosts = [f"gw-{n}" for n in range(1, gateways + 1)]
        self.now = 1000.0
        # By host and replica: the container; and by generation, the spec and the id of the container verified in it.
        self.containers, self.generations = {}, {}
        # By gateway host and service: the settings and the routes. By host and run: the lock, and when it was renewed.
        self.proxies, self.locks = {}, {}
        # By host and service, the deployments.
        self.history = {}
        # Whether the gate stops a spec.
        self.is_rejected = lambda spec: False
        # By host and name.
        self.foreign = {}
        # What a test can set. The first two take the spec, and the third the host and the order.
        self.load_seconds, self.crashes = lambda spec: 1, lambda spec: False
        self.before_order = lambda host, order: None
        self.request_seconds = 0
        self._drained_at = {}

    def copy(self):
        """The specs and routes never change, so they are shared."""
        other = copy.copy(self)
        other.containers = {place: copy.copy(container) for place, container in self.containers.items()}
        other.foreign = {place: copy.copy(container) for place, container in self.foreign.items()}
        other.generations = {
            place: {g: list(both) for g, both in own.items()} for place, own in self.generations.items()
        }
        other.proxies = {place: {**proxy, "routes": dict(proxy["routes"])} for place, proxy in self.proxies.items()}
        other.silent, other.locks, other._drained_at = dict(self.silent), dict(self.locks), {}
        other.history, other.seen = dict(self.history), copy.deepcopy(self.seen)
        return other

    def start_run(self, job, services, limit=None, check_mode=False, **settings):
        """A run that has decided, and has not yet given an order."""

        def inventory():
            return inventory_of(services, self.variables, {"ascend_gateway": self.gateway_hosts}, **settings)

        seen, hosts = Observations(), [h for h in self.variables if limit is None or h in limit]
        for call in observation_calls(inventory(), hosts, True, JOBS[job].observes_gateways, shelf=job == "rollback"):
            seen.add(call, self.answer(call))
        return SimulatedRun(self, self.decided(job, inventory, seen, pulls=not check_mode), check_mode)

    def play(self, job, services, **options):
        return self.start_run(job, services, **options).finish()

    def start_by_hand(self, name, hosts, devices, ports, **more):
        for host in hosts:
            listens = list(ports) if host == hosts[0] else []
            self.foreign[host, name] = Foreign(host, name, list(devices), listens, tuple(hosts), **more)

    def foreign_serves(self, old):
        group = (self.foreign[host, old.name] for host in old.group)
        return all(member.running and member.ready_at <= self.now for member in group)

    def members_of(self, identity):
        """None for a host on which the same generation does not run."""
        found = (self.containers.get((host, identity["replica"])) for host in identity["members"])
        return [c if c and c.running and c.identity["generation"] == identity["generation"] else None for c in found]

    def serves(self, identity):
        return all(c and c.ready_at <= self.now and not c.crashes for c in self.members_of(identity))

    def is_verified(self, host, container):
        stored = self.generations.get((host, container.identity["replica"]), {})
        return stored.get(container.identity["generation"], [None, None])[1] == container.id

    def leaders(self):
        return [c for (host, _), c in self.containers.items() if host == c.identity["members"][0]]

    def routes(self, gateway, service):
        places = ((gateway, service), (gateway, AT_ENDPOINT + service))
        return {key: route for at in places if at in self.proxies for key, route in self.proxies[at]["routes"].items()}

    def _observation(self, host, questions):
        members = []
        for container in (c for (at, _), c in self.containers.items() if at == host):
            serves = self.serves(container.identity)
            launcher = {"state": "serving" if serves else "loading", "starts": 1, "failures": 0, "first_failure": None}
            if container.crashes:
                launcher.update(state="backing off", starts=3, failures=2)
            if serves and container.draining:
                launcher["state"] = "draining"
            members.append(
                {
                    **member_of(container.spec),
                    **dict.fromkeys(("running", "active"), container.running),
                    "id": container.id,
                    "launcher": launcher if container.running else None,
                    "verdict": dict(SERVING) if serves and container.spec["probes"] else None,
                    "verified": self.is_verified(host, container),
                }
            )
        stored = {
            f"ascend-{name}": [
                stored_of(spec, bool(mark)) for spec, mark in sorted(own.values(), key=lambda g: g[1] or "")
            ]
            for (at, name), own in self.generations.items()
            if at == host
        }
        seen, foreign = super()._observation(host, questions), [c for c in self.foreign.values() if c.host == host]
        for device in seen["npu"]["devices"] if foreign else ():
            device["pids"] = [7 for old in foreign if old.running and device["id"] in old.devices]
        return {
            **seen,
            "listening_ports": [port for old in foreign if old.running for port in old.ports],
            "others": [{**old.described(), "devices": old.devices, "identity": None} for old in foreign],
            "replaced": [old.described() for old in foreign if old.name in questions["replaces"]],
            "members": members,
            "stored": stored,
            "builds": {**seen["builds"], **builds_of(member["image_id"] for member in members)},
            "history": self._history(host, questions["owner"]),
            "locks": self._locks(host),
        }

    def _history(self, host, owner):
        return {name: own for (at, name), own in self.history.items() if at == host}

    def _gateways(self, host, questions):
        reports, parts = (dict.fromkeys(questions[key], NO_GATEWAY) for key in ("wanted", "at_endpoint"))
        for (_, name), proxy in (entry for entry in self.proxies.items() if entry[0][0] == host):
            is_part = name.startswith(AT_ENDPOINT)
            wanted = questions["wanted"].get("ascend_endpoint" if is_part else name, proxy["settings"])
            report = {
                **NO_GATEWAY,
                **proxy,
                "exists": True,
                "is_current": wanted == proxy["settings"],
                "verdict": dict(SERVING),
            }
            (parts if is_part else reports)[name.removeprefix(AT_ENDPOINT)] = report
        whole = {"listening_ports": [], "newer_formats": [], "firewall": None, "old_docker": None}
        return {**whole, "gateways": reports, "at_endpoint": parts, "locks": self._locks(host)}

    def _locks(self, host):
        return [
            lock for (at, _), (lock, renewed) in self.locks.items() if at == host and self.now - renewed < LOCK_SECONDS
        ]

    def carry_out(self, host, step, check_mode=False):
        lock, orders = step["lock"], step["orders"]
        assert {order["service"] for order in orders} <= set(lock["services"])
        others = [other for other in self._locks(host) if other["id"] != lock["id"]]
        refused = {name: "it is locked" for other in others for name in other["services"] if name in lock["services"]}
        for name, ids in step["expected"].items():
            if set(ids) != {
                c.id for (at, _), c in self.containers.items() if at == host and c.identity["service"] == name
            }:
                refused.setdefault(name, "another run changed it")
        for name in step["history"].keys() - refused.keys():
            update, before = step["history"][name], self.history.pop((host, name), [])
            self.history.update({(host, name): updated(before, update)} if update else {})
        results, stuck = [], set()
        for order in orders:
            subject = order["member"]["replica"] if "member" in order else None
            if order["service"] in refused or subject in stuck:
                results.append(None)
                continue
            state, detail = ("done", "") if check_mode else self._try(host, order, step, results)
            results.append({"state": state, "detail": detail, "changes": [], "logs": None, "baseline": None})
            stuck |= {subject} if subject and state != "done" else set()
        waiting = {
            order["service"] for order, result in zip(orders, results) if result and result["state"] == "waiting"
        }
        kept = sorted({*step["keep_locked"], *waiting} - refused.keys())
        self.locks.pop((host, lock["id"]), None)
        if kept and not check_mode:
            self.locks[host, lock["id"]] = {**lock, "services": kept}, self.now
        return {"results": results, "refused": refused, "other_locks": others}

    def _try(self, host, order, step, earlier):
        try:
            self.before_order(host, order)
            if order["action"] == "refresh":
                self.seen[host]["has_stale_files"] = False
                return "done", ""
            if "replaced" in order:
                return self._to_replaced(self.foreign[host, order["replaced"]["name"]], order) or "done", ""
            if "member" in order:
                return self._to_member(host, order, step["wait_seconds"]) or "done", ""
            outcomes = [r["state"] for o, r in zip(step["orders"], earlier) if o["service"] == order["service"] and r]
            return self._to_gateway(host, order, step, outcomes) or "done", ""
        except OrderFails as error:
            return "failed", str(error)

    def _to_member(self, host, order, wait_seconds):
        place, generation = (host, order["member"]["replica"]), order["member"]["generation"]
        action, container = order["action"], self.containers.get(place)
        is_meant = container is not None and container.identity["generation"] == generation
        if action == "stage":
            self.generations.setdefault(place, {}).setdefault(generation, [None, None])[0] = order["spec"]
        elif action in ("stop", "discard", "remove") or (action == "abandon" and is_meant):
            self._stop(place, action)
        elif action == "start" and not (is_meant and container.running and not container.crashes):
            self._stop(place, "discard")
            self._start(place, self.generations[place][generation][0])
        elif action == "verify":
            return self._verify(place, container if is_meant else None, order["check"], wait_seconds)
        elif action in ("drain", "resume", "start"):
            container.draining = action == "drain"
        else:
            self._to_generations(place, order, container)
        return None

    def _to_generations(self, place, order, container):
        action, generation = order["action"], order["member"]["generation"]
        if action == "tidy":
            self.generations[place] = {generation: self.generations[place][generation]}
        elif action == "judge":
            if not container.running or self.is_rejected(container.spec):
                raise OrderFails("it is too slow")
            self.generations[place][generation][1] = container.id

    def _to_replaced(self, old, order):
        action, before = order["action"].split()[0], order["replaced"]
        if action == "stop":
            old.record, old.restart_policy, old.running = before, "no", False
        elif action == "start":
            old.record, old.restart_policy = None, before["restart_policy"]
            if before["was_active"] and not old.running and not old.no_way_back:
                self._assert_free(old.host, old.devices)
                old.running, old.ready_at = True, self.now + 5
        elif action == "await" and not old.running:
            raise OrderFails("it does not serve again")
        elif action == "await":
            return "waiting" if before["ports"] and old.ready_at > self.now else None
        else:
            assert action == "forget"
            old.record = None
        return None

    def _assert_free(self, host, devices):
        ours = (c.identity["devices"] for (at, _), c in self.containers.items() if at == host and c.running)
        foreign = (old.devices for old in self.foreign.values() if old.host == host and old.running)
        assert all(set(devices).isdisjoint(taken) for taken in (*ours, *foreign)), f"{devices} of {host} are taken"

    def _stop(self, place, action):
        if place in self.containers:
            self.containers[place].running = False
        if action in ("discard", "remove"):
            self.containers.pop(place, None)
        if action == "remove":
            self.generations.pop(place, None)

    def _start(self, place, spec):
        self._assert_free(place[0], spec["identity"]["devices"])
        self.containers[place] = Container(spec, self.now + self.load_seconds(spec), crashes=self.crashes(spec))

    def _verify(self, place, container, check, wait_seconds):
        if container is None or not container.running:
            raise OrderFails("its container stopped")
        members = self.members_of(container.identity) if container.spec["probes"] else []
        if any(member.crashes if member else check["peers_started"] for member in members):
            raise OrderFails("a member stopped")
        if not all(member and member.ready_at <= self.now + wait_seconds for member in members):
            return "waiting"
        self.now = max([self.now, *(member.ready_at for member in members)])
        if not check.get("awaits_gate"):
            self.generations[place][container.identity["generation"]][1] = container.id
        return None

    def _to_gateway(self, host, order, step, earlier):
        if "failed" in earlier:  # All orders of a service go into one reload.
            raise OrderFails("HAProxy refuses it")
        places = [(host, order["service"]), (host, AT_ENDPOINT + order["service"])]
        meant = (
            [places[order["at_endpoint"]]] if "at_endpoint" in order else [at for at in places if at in self.proxies]
        )
        return next(filter(None, [self._to_proxy(place, order, step) for place in meant or places]), None)

    def _to_proxy(self, place, order, step):
        action = order["action"]
        if action == "configure":
            proxy, change = self.proxies.setdefault(place, {"routes": {}}), order["change"]
            proxy["settings"] = change["settings"] or proxy["settings"]
            proxy["routes"] = {key: route for key, route in proxy["routes"].items() if key not in change["drop"]}
            for route in change["add"]:
                _add_route(proxy, route)
        elif place not in self.proxies:
            raise OrderFails("there is no gateway")
        elif action == "retire":
            del self.proxies[place]
        elif action == "admit":
            if not self._is_usable(order):
                return "doubtful"
            _add_route(self.proxies[place], order["route"])
            for key in order["displaces"]:
                self.proxies[place]["routes"].pop(key, None)
        elif action == "take out" or not self._is_usable(order):
            admissions = (o for o in step["orders"] if o["action"] == "admit" and o["service"] == order["service"])
            return self._take_out(place, order["route"]["key"]) if all(map(self._is_usable, admissions)) else "doubtful"
        return None

    def _take_out(self, place, key):
        if self.proxies[place]["routes"].pop(key, None):
            self._drained_at[place, key] = self.now
        return "waiting" if self.now < self._drained_at.get((place, key), 0) + self.request_seconds else None

    def _is_usable(self, order):
        leader = self.containers.get((order["route"]["hosts"][0], order["route"]["key"].split()[0]))
        is_meant = leader and order.get("generation") in (None, leader.identity["generation"])
        return bool(is_meant and self.serves(leader.identity))


class SimulatedRun:
    def __init__(self, fleet, decision, check_mode=False):
        self.fleet, self.decision, self.said, self.steps = fleet, decision, [], []
        holder = {"user": "u", "controller": "c", "machine": "elsewhere", "pid": 1, "since": "noon"}
        lock = {"id": f"{next(_IDS):x}", "owner": "default", "services": [], "holder": holder}
        self._context = Context(None, list(fleet.variables), lock, check_mode, "serve", fleet.now, self.said.append)
        self.stage = End("", [*decision.blocking, *decision.deferred])
        if decision.work.agenda:
            self.stage = RollingOut.of(decision, self._context).advance([], self._context)

    @property
    def has_ended(self):
        return isinstance(self.stage, End)

    @property
    def errors(self):
        return [error.code for error in self.stage.errors]

    @property
    def findings(self):
        return self._context.results["findings"]

    def step(self, after_call=lambda call: None):
        answers = []
        for call in self.stage.calls:
            orders = json.loads(json.dumps(call.request["orders"]))
            reply = self.fleet.silent.get(call.host) or {
                "orders": self.fleet.carry_out(call.host, orders, self._context.check_mode)
            }
            after_call(call)
            answers.append((call, self.fleet.silent.get(call.host) or reply))
        self.steps.append({call.host: call.label for call in self.stage.calls})
        self.fleet.now = self._context.now = self.fleet.now + 3
        self.stage = self.stage.advance(answers, self._context)

    def finish(self):
        while not self.has_ended:
            assert len(self.steps) < 2000, "the rollout does not end"
            self.step()
        return self
