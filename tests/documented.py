"""vllm-ascend's documented deployments, as an operator would write them."""

import json
import re

from .planning import PUBLISHED, fleet, vllm

_FILE = PUBLISHED / "vllm_deployments.json"
_DATA = json.loads(_FILE.read_text()) if _FILE.exists() else {"deployments": [], "models": {}}
MIXED = [deployment for deployment in _DATA["deployments"] if deployment["mode"] == "mixed"]
SPLIT = [deployment for deployment in _DATA["deployments"] if deployment["mode"] == "pd"]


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
    service = vllm(
        image="example.com/vllm-ascend:v0.23.0" + {"A2": "", "A3": "-a3", "310P": "-310p"}[deployment["hardware"]],
        model_config=model_config(deployment),
    )
    if deployment["mode"] == "pd":
        service["connector"] = deployment["members"][0]["kv_transfer_config"]["kv_connector"]
        service.update({side: _side(members_of(deployment, side)) for side in ("prefill", "decode")})
    else:
        service.update(_pool(deployment["members"]), devices=f"0-{deployment['npus_per_node'] - 1}", replicas=1)
    devices = 16 if deployment["hardware"] == "A3" else 8
    return service, fleet(deployment["nodes"], devices, ascend_hardware=deployment["hardware"])


def members_of(deployment, side):
    return [member for member in deployment["members"] if member["role"] == side]


def _side(members):
    leader = members[0]
    first = int(leader["env"].get("ASCEND_RT_VISIBLE_DEVICES", 0))
    return {
        **_pool(members),
        "hosts": [f"npu-{member['node'] + 1}" for member in members],
        "devices": list(range(first, first + leader["npus_used"])),
        "executor": "external" if leader["launch"] == "external_dp" else None,
    }


def _pool(members):
    leader, *followers = members
    sizes = {"tp": "tp", "dp": "dp", "pp": "pp", "cp": "pcp", "dcp": "dcp", "ep": "expert_parallel"}
    args = {**leader["flags"], **({"data-parallel-rpc-port": leader["dp_rpc_port"]} if leader["dp_rpc_port"] else {})}
    return {
        "parallel": {ours: leader[theirs] for ours, theirs in sizes.items()},
        "port": leader["port"],
        "args": args,
        "env": dict(leader["env"]),
        "host_overrides": {
            f"npu-{m['node'] + 1}": {"args": m["flags"]}
            for m in followers
            if m["flags"] and m["flags"] != leader["flags"]
        },
    }
