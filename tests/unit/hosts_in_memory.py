"""Hosts that exist only as what they would report, for testing decisions."""

import json

from ansible_collections.npufleet.ascend.plugins.plugin_utils._jobs.jobs import JOBS, decide
from ansible_collections.npufleet.ascend.plugins.plugin_utils._state.calls import Call, NoAnswer
from ansible_collections.npufleet.ascend.plugins.plugin_utils._state.observations import Observations
from ansible_collections.npufleet.ascend.plugins.plugin_utils._state.questions import observation_calls

from ..planning import QWEN3_32B, Planned, inventory_of

UNREACHABLE = NoAnswer("timed out", unreachable=True)
SERVING = {"state": "serving", "detail": "", "seconds": 0.25}
NO_GATEWAY = {
    "differences": [],
    "is_stale": False,
    "exists": False,
    "settings": None,
    "routes": {},
    "backends": [],
    "failing": [],
    "is_current": False,
    "runtime": "docker",
    "has_image": True,
    "foreign_container": None,
    "verdict": None,
}
WEIGHTS = {
    "files": ["config.json"],
    "shards": 4,
    "missing": [],
    "damaged": {},
    "absent_tensors": [],
    "outside_links": [],
    "fingerprint": "f",
    "stated_bytes": None,
    "presharded": None,
    "config_uid": 0,
    "config_mode": 0o640,
    "directory_uid": 0,
    "directory_mode": 0o750,
    "bytes": 16 << 30,
    "expert_bytes": 0,
    "draft_bytes": 0,
}


def _device(host, number):
    return {
        "id": number,
        "card": number,
        "chip": 0,
        "name": "910B3",
        "health": "OK",
        "pids": [],
        "memory_total_mb": 65536,
        "memory_used_mb": 3400,
        "ip": f"198.51.100.{host * 16 - 15 + number}",
        "ipv6": None,
        "saved_ip": None,
        "unread": {},
        "link": "UP",
        "super_device_id": None,
    }


class Hosts:
    def __init__(self, count):
        self.variables = {f"npu-{n}": {"ansible_host": f"192.0.2.{n}"} for n in range(1, count + 1)}
        # By image's name, the build that a pull brings.
        self.registry = {}
        self.silent, self.failed_pulls, self.orders = {}, {}, {}
        # By gateway host: how it differs from one that has room, the image and no gateway.
        self.gateways = {}
        self.inspected = {
            host: {"image": {}, "weights": {}, "tls": {}, "pings": {}, "tcp": None, "free_bytes": 1 << 40}
            for host in self.variables
        }
        self.seen = {
            f"npu-{n}": {
                "npu": {
                    "hardware": "a2",
                    "driver_version": "25.5.1",
                    "super_pod_id": None,
                    "devices": [_device(n, d) for d in range(8)],
                },
                "npu_error": None,
                "npu_smi_ran": True,
                "addresses": {f"192.0.2.{n}": "eth0"},
                "main_address": f"192.0.2.{n}",
                "listening_ports": [],
                "driver_prefix": "/usr/local/Ascend",
                "missing_paths": [],
                "missing_driver_paths": [],
                "fabric_version": "",
                "stored": {},
                "history": {},
                "shelf": [],
                "locks": [],
                "newer_formats": [],
                "copies": {},
                "adapters": {},
                "inspection": None,
                "is_partial": False,
                "has_stale_files": False,
                "runtime": "docker",
                "members": [],
                "others": [],
                "replaced": [],
                "images": {},
                "models": {},
            }
            for n in range(1, count + 1)
        }

    def run(self, job, services, limit=None, defaults=None, **settings):
        """As the stage Planning does: observe, decide, and if it is asked for, inspect, pull and decide again."""

        def inventory():
            found = inventory_of(services, self.variables, **settings)
            for name, service in found.services.items() if defaults else ():
                parts = tuple(part.changed(defaults=defaults) for part in service.parts)
                found.services[name] = service.changed(defaults=defaults, parts=parts)
            return found

        seen, hosts = Observations(), [host for host in self.variables if limit is None or host in limit]
        for call in observation_calls(inventory(), hosts, True, JOBS[job].observes_gateways, job == "status"):
            seen.add(call, self.answer(call))
        return Run(self.decided(job, inventory, seen))

    def decided(self, job, inventory, seen, pulls=False):
        """The decision that stands when the hosts have told all. It still has its pulls, unless those are made."""
        while True:
            decision = decide(job, inventory(), seen)
            calls = list(decision.questions)
            if not calls and (pulls or self.failed_pulls):
                calls = [Call(host, {"pull": pull}, "") for (host, *_), pull in decision.work.pulls.items()]
            if not calls and not decision.unfit:
                return decision
            seen.inspected.update(decision.work.inspected)
            if decision.unfit:
                seen.add_unfit(decision.unfit)
            for call in calls:
                seen.add(call, self.answer(call))

    def answer(self, call):
        """As it would come over the wire."""
        parts = {"observe": self._observation, "observe_gateways": self._gateways, "inspect": self._inspection}
        parts.update(history=self._history, pull=self._pull)
        result = {
            kind: parts[kind](call.host, asked) for kind, asked in call.request.items() if call.host not in self.silent
        }
        return self.silent.get(call.host) or json.loads(json.dumps(result))

    def _observation(self, host, questions):
        seen = self.seen[host]
        images = {**dict.fromkeys(questions["images"], "image-id"), **seen["images"]}
        models = {**dict.fromkeys(questions["models"], self.model()), **seen["models"]}
        npu = seen["npu"] and {
            **seen["npu"],
            "devices": [dict(device, link=None) if device["ip"] else device for device in seen["npu"]["devices"]],
        }
        ours = [member for member in seen["members"] if member["identity"]["owner"] == questions["owner"]]
        others = [*seen["others"], *(member for member in seen["members"] if member not in ours)]
        builds = builds_of([*images.values(), *(member["image_id"] for member in ours)])
        if content := self.inspected[host]["image"].get("content"):
            builds = {image: {**build, "content": content} for image, build in builds.items()}
        found = {"members": ours, "others": others, "npu": npu, "images": images, "builds": builds, "models": models}
        return {**seen, **found}

    def _history(self, host, owner):
        return self.seen[host]["history"]

    def _pull(self, host, pull):
        problem = self.failed_pulls.get((host, pull["name"]))
        image = None if problem else pull["build"]["content"] if pull["build"] else self.registry.get(pull["name"])
        image = None if problem else image or self.seen[host]["images"].get(pull["name"]) or "image-id"
        facts = image and {"content": image, "architecture": "arm64", "soc_version": None, "found": {}}
        self.seen[host]["images"][pull["name"]] = image
        return {"id": image, "builds": builds_of([image]), "facts": facts, "problem": problem}

    def _inspection(self, host, order):
        self.orders[host] = order
        differs = self.inspected[host]
        image = {"architecture": "arm64", "soc_version": None, "found": {}, **differs["image"]}
        return {
            "machine": "aarch64",
            "memory_bytes": 1 << 40,
            "image_storage": "/var/lib",
            "free_bytes": {"/var/lib": differs["free_bytes"]},
            "weights": {directory: {**WEIGHTS, **differs["weights"]} for directory in order["weights"]},
            "images": {
                name: {"content": self.seen[host]["images"].get(name) or "image-id", **image}
                for name in (wanted["name"] for wanted in order["images"])
            },
            "links": {
                str(device["id"]): {"link": device["link"], "unread": {}}
                for device in (self.seen[host]["npu"] or {}).get("devices", ())
                if device["id"] in order["links"]
            },
            "tls": {str(device): {"switch": differs["tls"].get(device, 0), "said": "?"} for device in order["tls"]},
            "pings": [
                {**ping, "reached": True, "said": "?", **differs["pings"].get(ping["device"], {})}
                for ping in order["pings"]
            ],
            "tcp": [self._connection(host, target) for target in order["tcp"]],
            "firewall": differs.get("firewall"),
            "old_docker": differs.get("old_docker"),
        }

    def _connection(self, host, target):
        problem = self.inspected[host]["tcp"]
        return {**target, "problem": problem, "is_listening": not problem}

    def _gateways(self, host, questions):
        differs = dict(self.gateways.get(host, {}))
        whole = {name: differs.pop(name, []) for name in ("listening_ports", "locks", "newer_formats", "addresses")}
        whole.update({name: differs.pop(name, None) for name in ("firewall", "old_docker", "floating")})
        return {
            **whole,
            "at_endpoint": dict.fromkeys(questions["at_endpoint"], NO_GATEWAY),
            "gateways": {name: {**NO_GATEWAY, **differs.get(name, {})} for name in {*questions["wanted"], *differs}},
        }

    @staticmethod
    def model(config=QWEN3_32B):
        return {"files": {"config.json": json.dumps(config)}, "problem": None}

    def deployed(self, services, **settings):
        run = self.run("deploy", services, **settings)
        assert not run.errors, run.findings
        for host, spec in run.specs:
            self.seen[host]["members"].append(member_of(spec))
            self.seen[host]["stored"][spec["container"]["name"]] = [stored_of(spec)]
        for work in (work for work in run.work.agenda.host_work if work.kind.name == "CONFIGURE"):
            own = (change.new.generation.route for change in run.work.agenda.changes if change.service == work.service)
            routes = {route["key"]: route for route in own if route}
            for host, order in work.orders:
                running = {"exists": True, "is_current": True, "verdict": dict(SERVING), "routes": dict(routes)}
                self.gateways.setdefault(host, {})[work.service] = {**running, "settings": order["change"]["settings"]}
        return self

    def container(self, host, index=0):
        return self.seen[host]["members"][index]

    def device(self, host, number):
        return self.seen[host]["npu"]["devices"][number]

    def stop(self, host, index=0):
        self.container(host, index).update(active=False, running=False, verdict=None, launcher=None)
        return self


def builds_of(images):
    """Here an image's id is also its content, and sorts by its age."""
    return {image: {"content": image, "digest": f"registry@{image}", "created": image} for image in images if image}


def member_of(spec):
    return {
        "runtime": "docker",
        "id": "c",
        "name": spec["container"]["name"],
        "identity": spec["identity"],
        "devices": spec["devices"],
        "active": True,
        "running": True,
        "restarts": 0,
        "launcher": {"state": "serving", "starts": 1, "failures": 0, "first_failure": None},
        "verified": True,
        "verify": spec["verify"],
        "pairing": spec["pairing"],
        "adapters": [spec["adapters"]],
        "verdict": dict(SERVING),
        "queue": None,
        "image": spec["container"]["image"],
        "started_at": "2026-01-02T03:04:05.678Z",
        "damage": None,
        "image_id": spec["image_id"],
        "served_name": next((probe["model"] for probe in spec["probes"]), None),
        "mounted": [mount.split(":")[0] for mount in spec["container"]["mounts"]],
        "hung_after": 600,
    }


def stored_of(spec, verified=True):
    stored = {key: spec[key] for key in ("identity", "runtime", "verify")}
    served_name = next((probe["model"] for probe in spec["probes"]), None)
    return {**stored, "verified": verified, "has_secrets": True, "served_name": served_name}


class Run(Planned):
    @property
    def specs(self):
        """Each host and spec that is to be staged."""
        return [(host, order["spec"]) for c in self.work.agenda.changes for host, order in c.prepare if "spec" in order]

    @property
    def waves(self):
        """For each wave, what happens to each replica's members, in words."""
        words = {"discard": "discarded", "stop": "stopped", "remove": "absent"}
        return [
            sorted(
                {f"{words[how]} {change.name}" for change in wave if change.old for how in change.old.leaving.values()}
                | {f"start {change.name}" for change in wave if change.starts}
            )
            for wave in self.decision.work.waves
        ]
