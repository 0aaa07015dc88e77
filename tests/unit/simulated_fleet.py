"""Hosts in memory that also carry out orders. They refuse what a real fleet would suffer from."""

import copy
import json
import math
from dataclasses import dataclass, field, replace
from itertools import count

from ansible_collections.npufleet.ascend.plugins.module_utils._containers.history import updated
from ansible_collections.npufleet.ascend.plugins.module_utils._containers.labels import pool_of
from ansible_collections.npufleet.ascend.plugins.plugin_utils._jobs.jobs import JOBS
from ansible_collections.npufleet.ascend.plugins.plugin_utils._jobs.rolling import RollingOut
from ansible_collections.npufleet.ascend.plugins.plugin_utils._jobs.secrets import secrets_by_host
from ansible_collections.npufleet.ascend.plugins.plugin_utils._jobs.stage import End, StageContext
from ansible_collections.npufleet.ascend.plugins.plugin_utils._state.observations import Observations
from ansible_collections.npufleet.ascend.plugins.plugin_utils._state.questions import observation_calls

from ..planning import inventory_of
from .hosts_in_memory import SERVING, UNREACHABLE, Hosts, builds_of, member_of, stored_of
from .simulated_gateways import OrderFails, SimulatedGateways

LOCK_SECONDS = 90
_IDS = count(1)
_FALSE_VERDICT = {"state": "not ready", "detail": "/health answers 503", "seconds": 0.1}


@dataclass
class Container:
    spec: dict
    ready_at: float
    running: bool = True
    crashes: bool = False
    draining: bool = False
    # The VLLM_API_KEY that it was started with.
    key: str = None
    # It loads nothing until its KV cache pool's master serves.
    awaits_master: bool = False
    id: str = field(default_factory=lambda: f"{next(_IDS):064x}")

    @property
    def identity(self):
        return self.spec["identity"]


@dataclass
class StoredFiles:
    """A generation directory."""

    spec: dict
    key: str = None
    has_secrets: bool = True
    # The id of the container that was verified in it, and when that was.
    mark: str = None
    marked_at: int = 0
    baseline: dict = None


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


class SimulatedFleet(SimulatedGateways, Hosts):
    def __init__(self, hosts, gateways=0):
        super().__init__(hosts)
        self.gateway_hosts = [f"gw-{n}" for n in range(1, gateways + 1)]
        self.now = 1000.0
        # By host and replica: the container; and by generation, its files.
        self.containers, self.generations = {}, {}
        # By gateway host and service: the proxy. By host and run: the lock, and when it was renewed.
        self.proxies, self.locks = {}, {}
        # By host and service, the deployments.
        self.history = {}
        # By host and service, the ports that are closed to strangers.
        self.closed = {}
        # By host, the secrets that the last run sends with its calls.
        self.secrets = {}
        # The hosts that are down. A host that is only silent serves on.
        self.dead = set()
        # The names of the replicas that fail the request of an observation, although they serve.
        self.misjudged = set()
        # By host and name.
        self.foreign = {}
        # What a test can set. These take the spec: whether its engine crashes, whether the gate finds its answers
        # wrong, and how many milliseconds a token takes.
        self.load_seconds, self.crashes = lambda spec: 1, lambda spec: False
        self.is_rejected, self.token_ms = lambda spec: False, lambda spec: 20
        self.before_order = lambda host, order: None
        self.request_seconds = 0

    def copy(self):
        return copy.deepcopy(self)

    def start_run(self, job, services, limit=None, check_mode=False, **settings):
        """A run that has decided, and has not yet given an order."""

        def inventory():
            return inventory_of(services, self.variables, {"ascend_gateway": self.gateway_hosts}, **settings)

        self.secrets = secrets_by_host(inventory())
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

    def pause(self, seconds):
        """A time without a run, in which the marks of drains run out."""
        self.now += seconds
        for container in self.containers.values():
            container.draining = False

    def kill_host(self, host):
        self.dead.add(host)
        self.silent[host] = UNREACHABLE

    def bring_back(self, host):
        """What ran there starts again at boot."""
        self.dead.discard(host)
        del self.silent[host]

    def answer(self, call):
        parts = {"orders": self.carry_out, "access": self._access}
        if parts.keys().isdisjoint(call.request) or call.host in self.silent:
            return super().answer(call)
        return {kind: parts[kind](call.host, order) for kind, order in json.loads(json.dumps(call.request)).items()}

    def foreign_serves(self, old):
        group = (self.foreign[host, old.name] for host in old.group)
        return all(member.running and member.ready_at <= self.now for member in group) and self.dead.isdisjoint(
            old.group
        )

    def members_of(self, identity):
        """None for a host on which the same generation does not run."""
        name, generation = identity["replica"], identity["generation"]
        found = (host not in self.dead and self.containers.get((host, name)) for host in identity["members"])
        return [c if c and c.running and c.identity["generation"] == generation else None for c in found]

    def serves(self, identity):
        return all(c and self._ready_at(c) <= self.now and not c.crashes for c in self.members_of(identity))

    def _ready_at(self, container):
        if container.awaits_master:
            after = container.spec["processes"][0]["after"]
            masters = (other for other in self.containers.values() if other.identity["role"] == "pool")
            if not any(other.spec["address"] == after["address"] and self.serves(other.identity) for other in masters):
                return math.inf
            container.awaits_master = False
        return container.ready_at

    def is_verified(self, host, container):
        stored = self.generations.get((host, container.identity["replica"]), {}).get(container.identity["generation"])
        return stored is not None and stored.mark == container.id

    def leaders(self):
        return [c for (host, _), c in self.containers.items() if host == c.identity["members"][0]]

    def _observation(self, host, questions):
        members = []
        for container in (c for (at, _), c in self.containers.items() if at == host):
            serves = self.serves(container.identity)
            launcher = {"state": "serving" if serves else "loading", "starts": 1, "failures": 0, "first_failure": None}
            if container.crashes:
                launcher.update(state="backing off", starts=3, failures=2)
            if serves and container.draining:
                launcher["state"] = "draining"
            verdict = _FALSE_VERDICT if container.identity["replica"] in self.misjudged else SERVING
            members.append(
                {
                    **member_of(container.spec),
                    **dict.fromkeys(("running", "active"), container.running),
                    "id": container.id,
                    "launcher": launcher if container.running else None,
                    "verdict": dict(verdict)
                    if serves and container.spec["probes"] and not container.draining
                    else None,
                    "verified": self.is_verified(host, container),
                }
            )
        stored = {
            f"ascend-{name}": [
                {**stored_of(files.spec, bool(files.mark) and files.has_secrets), "has_secrets": files.has_secrets}
                for files in sorted(own.values(), key=lambda files: files.marked_at)
            ]
            for (at, name), own in self.generations.items()
            if at == host and own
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
            "closed_ports": {"services": self.closed[host], "is_loaded": True} if self.closed.get(host) else None,
            "stored": stored,
            "builds": {**seen["builds"], **builds_of(member["image_id"] for member in members)},
            "history": self._history(host, questions["owner"]),
            "locks": self._locks(host),
        }

    def _connection(self, host, target):
        if target["peer"] in self.dead:
            return {**target, "problem": "No route to host", "is_listening": False}
        there = (own.identity for (at, _), own in self.containers.items() if at == target["peer"])
        is_listening = any(target["port"] in identity["ports"] and self.serves(identity) for identity in there)
        return {**super()._connection(host, target), "is_listening": is_listening}

    def _history(self, host, owner):
        return {name: own for (at, name), own in self.history.items() if at == host}

    def _pull(self, host, pull):
        """A build that is pulled by its digest leaves the tag where it was."""
        tags = dict(self.seen[host]["images"])
        pulled = super()._pull(host, pull)
        if pull["build"] and pull["name"] in tags:
            self.seen[host]["images"] = tags
            return {**pulled, "id": tags[pull["name"]], "builds": builds_of([tags[pull["name"]], pulled["id"]])}
        return pulled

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
            baseline = self._baseline(host, order) if order["action"] == "measure" and state == "done" else None
            results.append({"state": state, "detail": detail, "changes": [], "logs": None, "baseline": baseline})
            stuck |= {subject} if subject and state != "done" else set()
        waiting = {
            order["service"] for order, result in zip(orders, results) if result and result["state"] == "waiting"
        }
        kept = sorted({*step["keep_locked"], *waiting} - refused.keys())
        self.locks.pop((host, lock["id"]), None)
        if kept and not check_mode:
            self.locks[host, lock["id"]] = {**lock, "services": kept}, self.now
        return {"results": results, "refused": refused, "other_locks": others, "unwritten": []}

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
        meant = container if container and container.identity["generation"] == generation else None
        if action in ("stop", "discard", "remove") or (action == "abandon" and meant):
            self._stop(place, action)
        elif action == "start" and not (meant and meant.running and not meant.crashes):
            self._start(place, generation, order["baseline"])
        elif action == "verify":
            return self._verify(place, meant, order["check"], wait_seconds)
        elif action == "judge":
            self._judge(place, meant, order)
        elif action in ("drain", "resume", "start") and meant:
            meant.draining = action == "drain"
        else:
            self._to_files(place, order)
        return None

    def _to_files(self, place, order):
        action, generation = order["action"], order["member"]["generation"]
        stored = self.generations.get(place, {})
        if action == "stage":
            spec, pools = order["spec"], self.secrets[place[0]]["pools"]
            env = (pools.get(pool_of(spec["identity"])) or pools[spec["identity"]["service"]])["env"]
            key = env["VLLM_API_KEY"] if "VLLM_API_KEY" in spec["secret_names"] else None
            files = replace(stored.get(generation, StoredFiles(spec)), spec=spec, key=key, has_secrets=True)
            self.generations[place] = {**stored, generation: files}
        elif action == "tidy":
            self.generations[place] = {name: files for name, files in stored.items() if name == generation}
        elif action == "forget secrets":
            self._stop(place, "discard")
            for files in stored.values():
                files.key, files.has_secrets = None, False

    def _baseline(self, host, order):
        container = self.containers.get((host, order["member"]["replica"]))
        if container is None or not self.serves(container.identity) or not self._can_be_asked(container, order):
            return {"problem": "it does not answer", "speed": {}}
        return {"problem": "", "speed": {"a token": self.token_ms(container.spec)}}

    def _judge(self, place, container, order):
        if container is None or not self.serves(container.identity):
            raise OrderFails("its container stopped")
        files, most = self.generations[place][container.identity["generation"]], order["gate"]["max_slowdown"]
        before = (order["baseline"] or files.baseline or {"speed": {}})["speed"].get("a token")
        if not self._can_be_asked(container, order):
            return self._mark(place, container)
        if before and most is not None and self.token_ms(container.spec) > before * (1 + most / 100):
            raise OrderFails("it is too slow")
        if self.is_rejected(container.spec):
            raise OrderFails("its answers are garbled")
        return self._mark(place, container)

    def _can_be_asked(self, container, order):
        """Some sides of a prefill/decode service answer only through a router."""
        routing = order["gate"]["routing"]
        if routing is None:
            return container.spec["probes"][0]["task"] != "health"
        is_private = routing["private"] and order["action"] == "judge"
        return bool(is_private or (routing["shared"] and not container.draining))

    def _mark(self, place, container):
        files = self.generations[place][container.identity["generation"]]
        if files.mark != container.id:
            files.mark, files.marked_at = container.id, next(_IDS)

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

    def _start(self, place, generation, baseline):
        files = self.generations.get(place, {}).get(generation)
        if files is None or not files.has_secrets:
            raise OrderFails("its files are gone")
        spec, devices = files.spec, files.spec["identity"]["devices"]
        self._stop(place, "discard")
        self._assert_free(place[0], devices)
        files.baseline = baseline or files.baseline
        has_alarm = any(self.device(place[0], device)["health"] == "Alarm" for device in devices)
        self.containers[place] = Container(
            spec,
            self.now + self.load_seconds(spec),
            crashes=has_alarm or self.crashes(spec),
            key=files.key,
            awaits_master="master" in (spec["processes"][0]["after"] or {}).get("description", ""),
        )

    def _verify(self, place, container, check, wait_seconds):
        if container is None or not container.running:
            raise OrderFails("its container stopped")
        container.draining = container.draining or check.get("is_held_back", False)
        members = self.members_of(container.identity) if container.spec["probes"] else []
        if any(member.crashes if member else check["peers_started"] for member in members):
            raise OrderFails("a member stopped")
        if not all(member and self._ready_at(member) <= self.now + wait_seconds for member in members):
            return "waiting"
        self.now = max([self.now, *(member.ready_at for member in members)])
        if not check.get("awaits_gate"):
            self._mark(place, container)
        return None


class SimulatedRun:
    def __init__(self, fleet, decision, check_mode=False):
        self.fleet, self.decision, self.said, self.steps = fleet, decision, [], []
        holder = {"user": "u", "controller": "c", "machine": "elsewhere", "pid": 1, "since": "noon"}
        lock = {"id": f"{next(_IDS):x}", "owner": "default", "services": [], "holder": holder}
        self._context = StageContext(
            None, list(fleet.variables), lock, check_mode, "serve", fleet.now, self.said.append
        )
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
