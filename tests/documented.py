"""vllm-ascend's documented deployments, as an operator would write them."""

import json
import re

from .planning import PUBLISHED, fleet, vllm

_FILE = PUBLISHED / "vllm_deployments.json"
_DATA = json.loads(_FILE.read_text()) if _FILE.exists() else {"deployments": [], "models": {}}
MIXED = [deployment for deployment in _DATA["deployments"] if deployment["mode"] == "mixed"]


def model_config(deployment):
    facts = _DATA["models"].get(deployment["model_facts"])
    if not facts:
        return None
    fields = {key: value for key, value in facts.items() if type(value) is int and key != "parameters_billion"}
    if "routed_experts" in fields:
        fields["n_routed_experts"] = fields.pop("routed_experts")
    return {
        "architectures": [facts["architecture"]],
        **({"text_config": fields} if facts["fields_under_text_config"] else fields),
    }


def weights_gib(deployment):
    facts = _DATA["models"].get(deployment["model_facts"])
    bits = re.search(r"(?i)w(\d)a", deployment["model"])
    parameters = facts and facts["parameters_billion"]
    return parameters and parameters * 1e9 * int(bits[1] if bits else 16) / 8 / 2**30


def inventory(deployment):
    """The service and its hosts."""
    leader, *followers = deployment["members"]
    sizes = {"tp": "tp", "dp": "dp", "pp": "pp", "cp": "pcp", "dcp": "dcp", "ep": "expert_parallel"}
    args = {**leader["flags"], **({"data-parallel-rpc-port": leader["dp_rpc_port"]} if leader["dp_rpc_port"] else {})}
    service = vllm(
        image="example.com/vllm-ascend:v0.23.0" + {"A2": "", "A3": "-a3", "310P": "-310p"}[deployment["hardware"]],
        parallel={ours: leader[theirs] for ours, theirs in sizes.items()},
        devices=f"0-{deployment['npus_per_node'] - 1}",
        replicas=1,
        port=leader["port"],
        args=args,
        env=leader["env"],
        model_config=model_config(deployment),
        host_overrides={
            f"npu-{m['node'] + 1}": {"args": m["flags"]}
            for m in followers
            if m["flags"] and m["flags"] != leader["flags"]
        },
    )
    devices = 16 if deployment["hardware"] == "A3" else 8
    return service, fleet(deployment["nodes"], devices, ascend_hardware=deployment["hardware"])
