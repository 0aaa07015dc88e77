"""deploy.yml brings up real vLLM, on the CPU, across two nodes of the lab."""

import pytest

from ..driving import running_lab
from .environments import CACHE, engine_environment, library_environment, model_directory


@pytest.fixture(scope="module")
def service():
    engine = engine_environment()
    return {
        "engine": "vllm",
        # The image supplies bash and Python; the rest is too large to bake, and is mounted.
        "image": "{{ lab_images.base }}",
        "container": {"mounts": [f"{path}:{path}:ro" for path in (engine, library_environment(), "/usr")]},
        "setup": f"export PATH={engine}/bin:$PATH",
        "model": str(model_directory()),
        "devices": [0],
        "nodes": 2,
        "parallel": {"dp": 2},
        "args": "--dtype float32 --enforce-eager --max-model-len 512",
        "env": {
            "VLLM_CPU_KVCACHE_SPACE": 1,
            "VLLM_CPU_OMP_THREADS_BIND": "nobind",
            "VLLM_NO_USAGE_STATS": 1,
            "HF_HUB_OFFLINE": 1,
        },
        "verify": {"prompt": "What is the capital of France?", "expect": "Paris", "timeout": 600},
    }


def test_a_two_node_replica_names_the_capital_of_france(service):
    with running_lab(2, "--share", CACHE) as lab:
        lab.deploy({"smol": service})
        assert "--headless" in lab.shell("npu-02", "docker logs ascend-smol-npu-01-0 2>&1")
        assert "Paris" in lab.chat("npu-01", "smol", question="What is the capital of France?")
        assert lab.deploy({"smol": service}).changed == 0
