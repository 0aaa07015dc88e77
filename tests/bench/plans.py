"""plan.yml on a large inventory, against a play that reads one variable of each host. Neither contacts a host."""

import json
import sys
import tempfile
from ipaddress import ip_address
from pathlib import Path

import yaml

from ..driving import execute
from ..planning import QWEN3_32B, ROOT, mindie, vllm
from .rows import Row
from .timing import cost_of, medians

HERE = Path(__file__).parent
HOSTS_OF_A_SERVICE = 20
# The range that RFC 2544 sets aside for benchmarks. Documentation ranges are too small.
FIRST_ADDRESS = ip_address("198.18.0.1")


def by_hand(number):
    return (vllm, mindie)[number % 2](nodes=2, parallel={"tp": 8, "dp": 2}, model_config="config.json")


def write_inventory(directory, hosts, service=by_hand):
    """Each service has a group of its own, with ten replicas of two hosts. MindIE and vLLM take turns."""
    (directory / "config.json").write_text(json.dumps(QWEN3_32B))
    groups, services = {}, {}
    for number in range(hosts // HOSTS_OF_A_SERVICE):
        first = number * HOSTS_OF_A_SERVICE
        groups[f"pool_{number}"] = {"hosts": dict(map(host_entry, range(first, first + HOSTS_OF_A_SERVICE)))}
        services[f"model-{number}"] = {**service(number), "hosts": f"pool_{number}"}
    variables = {"ascend_hardware": "a2", "ascend_services": services}
    path = directory / f"{service.__name__}.yml"
    path.write_text(yaml.safe_dump({"ascend": {"children": groups, "vars": variables}}))
    return path


def host_entry(number):
    address = FIRST_ADDRESS + 9 * number
    return f"npu-{number}", {"ansible_host": str(address), "ascend_device_ips": [str(address + n) for n in range(1, 9)]}


def measure(hosts, rounds, most_gigabytes=None):
    peaks = []
    with tempfile.TemporaryDirectory() as directory:
        inventory = write_inventory(Path(directory), hosts)

        def play(playbook):
            command = (sys.executable, HERE / "peak_memory.py", "ansible-playbook", "-i", inventory, playbook)
            return execute(*command, timeout=3600).succeeded().text

        def plan():
            text = play(ROOT / "playbooks/plan.yml")
            assert f"{hosts // 2} replicas, 0 errors" in text, text[-2000:]
            peaks.append(int(text.split()[-1]) * 1024 / 1e9)

        ours, plain = medians(
            rounds, lambda: cost_of(plan), lambda: cost_of(lambda: play(HERE / "read_one_variable.yml"))
        )
    work = f"plan.yml, {hosts:,} hosts"
    detail = f"{ours} against {plain}; its largest process took {max(peaks):.2f} GB"
    yield Row(f"{work}, against reading one variable", ours.seconds / plain.seconds, "x", 3, 1.5, detail)
    if most_gigabytes:
        yield Row(f"{work}, memory", max(peaks), " GB", most_gigabytes, most_gigabytes, "of its largest process")
