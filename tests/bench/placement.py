"""plan.yml for services that all leave placement to us, against the same replicas with their hosts written out."""

import json
import tempfile
from functools import partial
from pathlib import Path

import yaml

from ..driving import execute
from ..planning import QWEN3_32B, ROOT, vllm
from .plans import host_entry
from .rows import Row
from .timing import cost_of, medians

HOSTS, MORE_HOSTS, SERVICES = 1000, 10_000, 200
DEVICES_OF_A_HOST = 8
# The services take turns with these values of tp.
SIZES = (8, 4, 2, 8)


def services_for(hosts, writes_places):
    """They fill the fleet exactly, each with as many devices as the others."""
    share, services = hosts // SERVICES, {}
    for number in range(SERVICES):
        size = SIZES[number % len(SIZES)]
        service = vllm(replicas=share * DEVICES_OF_A_HOST // size, parallel={"tp": size}, model_config="config.json")
        own_hosts = ",".join(f"npu-{host}" for host in range(number * share, (number + 1) * share))
        services[f"model-{number}"] = {**service, "hosts": own_hosts} if writes_places else service
    return services


def _planning(directory, hosts, writes_places):
    """Returns a measurement of plan.yml on that inventory."""
    services = services_for(hosts, writes_places)
    variables = {"ascend_hardware": "a2", "ascend_services": services}
    inventory = Path(directory, f"{hosts}-{writes_places}.yml")
    inventory.write_text(yaml.safe_dump({"ascend": {"hosts": dict(map(host_entry, range(hosts))), "vars": variables}}))
    Path(directory, "config.json").write_text(json.dumps(QWEN3_32B))
    replicas = sum(service["replicas"] for service in services.values())

    def plan():
        text = execute("ansible-playbook", "-i", inventory, ROOT / "playbooks/plan.yml", timeout=3600).succeeded().text
        assert f"{replicas} replicas, 0 errors" in text, text[-2000:]

    return partial(cost_of, plan)


def against_written_places(rounds=3):
    with tempfile.TemporaryDirectory() as directory:
        ours, plain = medians(rounds, _planning(directory, HOSTS, False), _planning(directory, HOSTS, True))
    work = f"plan.yml that places {SERVICES} services on {HOSTS:,} hosts, against their places written out"
    yield Row(work, ours.seconds / plain.seconds, "x", 1.3, 1, f"{ours} against {plain}")


def on_more_hosts():
    with tempfile.TemporaryDirectory() as directory:
        large, small = medians(1, _planning(directory, MORE_HOSTS, False), _planning(directory, HOSTS, False))
    work = f"plan.yml that places {SERVICES} services on {MORE_HOSTS:,} hosts, against {HOSTS:,}"
    yield Row(work, large.seconds / small.seconds, "x", 12, 10, f"{large} against {small}")
