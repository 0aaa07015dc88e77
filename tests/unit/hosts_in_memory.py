"""Hosts that exist only as what they would report, for testing decisions."""

import json

from ansible_collections.npufleet.ascend.plugins.plugin_utils._jobs.jobs import decide
from ansible_collections.npufleet.ascend.plugins.plugin_utils._state.observations import Contact
from ansible_collections.npufleet.ascend.plugins.plugin_utils._state.questions import surveys

from ..planning import QWEN3_32B, Planned, inventory_of

UNREACHABLE = {"unreachable": True, "msg": "timed out"}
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
        self.silent, self.pulls, self.orders = {}, {}, {}
        # By gateway host: how it differs from one that has room and the image, or its whole answer.
        self.gateways, self.silent_gateways = {}, {}
        # By host, then module: what it answered last.
        self.answers = {}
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
                "stored": {},
                "holds": [],
                "runtime": "docker",
                "containers": [],
                "images": {},
                "models": {},
            }
            for n in range(1, count + 1)
        }

    def run(self, job, services, limit=None, **settings):
        """As the plan role does: observe, decide, and if it is asked for, inspect and decide again."""
        orders, gateway_orders = {}, {}
        for stage in ("observed", "pulled" if self.pulls else "inspected"):
            inventory, contact = inventory_of(services, self.variables, **settings), Contact(stage=stage)
            for host, survey in surveys(inventory, True).items():
                if limit is None or host in limit:
                    inspected = {"inspection": self._inspection(host, orders[host])} if host in orders else {}
                    self.answers[host] = {"observe": self._observation(host, survey), "inspect_host": inspected}
                    contact.add(host, *self.answers[host].values(), self.pulls.get(host, {}))
            contact.add_gateways(self._gateways(host, order) for host, order in gateway_orders.items())
            decision = decide(job, inventory, contact)
            orders, gateway_orders = decision.work["inspections"], decision.work["gateway_inspections"]
            if not orders:
                return Run(decision)
        raise AssertionError("a second inspection was asked for")

    def _observation(self, host, survey):
        if host in self.silent:
            return self.silent[host]
        seen = self.seen[host]
        images = {**dict.fromkeys(survey["images"], "image-id"), **seen["images"]}
        models = {**dict.fromkeys(survey["models"], self.model()), **seen["models"]}
        npu = seen["npu"] and {
            **seen["npu"],
            "devices": [dict(device, link=None) if device["ip"] else device for device in seen["npu"]["devices"]],
        }
        return {"observation": {**seen, "npu": npu, "images": images, "models": models}}

    def _inspection(self, host, order):
        self.orders[host] = order
        differs = self.inspected[host]
        image = {"architecture": "arm64", "soc_version": None, "found": {}, **differs["image"]}
        return {
            "machine": "aarch64",
            "memory_bytes": 1 << 40,
            "free_bytes": {"/var/lib": differs["free_bytes"]},
            "weights": {directory: {**WEIGHTS, **differs["weights"]} for directory in order["weights"]},
            "images": {wanted["name"]: image for wanted in order["images"]},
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
            "tcp": [{**target, "problem": differs["tcp"]} for target in order["tcp"]],
        }

    def _gateways(self, host, order):
        differs = self.gateways.get(host, {})
        gateways = {
            service: {"port": None, "has_image": True, "foreign_container": None, **differs.get(service, {})}
            for service in order["images"]
        }
        inspection = {"gateways": gateways, "listening_ports": differs.get("listening_ports", [])}
        return {"__plan_gateway": host, **self.silent_gateways.get(host, {"inspection": inspection})}

    @staticmethod
    def model(config=QWEN3_32B):
        return {"files": {"config.json": json.dumps(config)}, "problem": None}

    def deployed(self, services, **settings):
        run = self.run("deploy", services, **settings)
        assert not run.errors, run.findings
        for host, specs in run.decision.work["specs"].items():
            self.seen[host]["containers"] += [_container(spec) for spec in specs]
            self.seen[host]["stored"].update({spec["container"]["name"]: dict(spec, verified=True) for spec in specs})
        return self

    def container(self, host, index=0):
        return self.seen[host]["containers"][index]

    def device(self, host, number):
        return self.seen[host]["npu"]["devices"][number]

    def stop(self, host, index=0):
        self.container(host, index).update(active=False, running=False, verdict=None, launcher=None)
        return self


def _container(spec):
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
        "verdict": {"state": "serving", "detail": ""},
    }


class Run(Planned):
    @property
    def waves(self):
        """For each wave, what happens to each replica's members, in words."""
        return [
            sorted(
                {
                    f"{order.get('state', step)} {order['replica']}"
                    for step in ("leave", "start")
                    for orders in wave[step].values()
                    for order in orders
                }
            )
            for wave in self.decision.work["waves"]
        ]
