"""For each finding about recipes: an inventory that raises it, and one like it that does not."""

import json
import tempfile
from pathlib import Path

from ..planning import QWEN3_30B_MOE, QWEN3_32B, fleet, plan_one
from .hosts_in_memory import Hosts

IMAGE = "quay.io/ascend/vllm-ascend:v0.23.0"
QWEN = {"recipe": "qwen3-32b-w8a8@1", "model": "/data/m"}


def variant(hardware="a2", profile="throughput", engine="vllm", **service):
    service = {"image": "example.com/engine", "parallel": {"tp": 4}, **service}
    return {"hardware": hardware, "engine": engine, "profile": profile, "service": service}


def recipe(*variants, **keys):
    return {"name": "team", "revision": 1, "source": "https://example.com", "variants": variants or [variant()], **keys}


def plan_with(files, hosts=1, settings=None, **service):
    """Plans a service of the recipe `team`. A file is data, or its text or bytes."""
    with tempfile.TemporaryDirectory() as directory:
        for number, file in enumerate(files if isinstance(files, list) else [files]):
            text = file if isinstance(file, (str, bytes)) else json.dumps(file)
            path = Path(directory, f"team-{number}.yml" if number else "team.yml")
            path.write_bytes(text.encode() if isinstance(text, str) else text)
        service = {"recipe": "team", "model": "/data/m", **service}
        return plan_one(service, hosts, ascend_recipe_paths=[directory], **settings or {})


def preflight(gib=32, files=("quant_model_description.json",), service=QWEN, config=QWEN3_32B, **weights):
    hosts = Hosts(1)
    hosts.seen["npu-1"]["models"]["/data/m"] = {"files": {"config.json": json.dumps(config)}, "problem": None}
    hosts.inspected["npu-1"]["weights"].update(bytes=gib << 30, files=["config.json", *files], **weights)
    return hosts.run("preflight", {"s": service})


def case(bad, good=QWEN):
    return lambda: plan_one(bad), lambda: plan_one(good)


TWO_REVISIONS = [recipe(), recipe(variant(parallel={"tp": 2}), revision=2)]
MIXED = {**fleet(2), "npu-2": fleet(2, 16)["npu-2"]}

CASES = {
    "recipe.unknown": case({**QWEN, "recipe": "qwen3-32b-w8a9"}),
    "recipe.newer": (lambda: plan_with(TWO_REVISIONS), lambda: plan_with(TWO_REVISIONS, recipe="team@1")),
    "recipe.invalid": (lambda: plan_with(recipe(variant("a9"))), lambda: plan_with(recipe())),
    "recipe.no_variant": case({**QWEN, "profile": "prefill-decode"}),
    "recipe.mixed_hardware": (lambda: plan_one(QWEN, MIXED), lambda: plan_one({**QWEN, "hosts": "npu-2"}, MIXED)),
    "recipe.model": (lambda: preflight(config=QWEN3_30B_MOE), preflight),
    "recipe.weights": (lambda: preflight(gib=17), preflight),
}
