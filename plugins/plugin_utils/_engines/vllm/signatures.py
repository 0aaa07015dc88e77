"""Log lines that explain why vLLM failed to start."""

from __future__ import annotations

from ..._planner.engine import Signature

SIGNATURES = (
    Signature("flag", r"error: (unrecognized arguments|argument -)", "vLLM refuses a flag", "correct args"),
    Signature(
        "kv_port",
        r"ZMQError: Address already in use",
        "a port is taken; kv_port may lie in the transport's random range",
        "use a kv_port from 28000, or from 36000 with 16 devices",
    ),
    Signature("address", r"Address already in use", "a port is taken", "end what holds it, or change port"),
    Signature(
        "length",
        r"greater than the derived max_model_len",
        "the context is beyond the model's",
        "lower --max-model-len",
    ),
    Signature(
        "mindie_weights",
        r"model of type deepseekv2 to instantiate",
        "the weights were exported for MindIE",
        "use an export for vllm-ascend",
        is_symptom=True,
    ),
    Signature(
        "ray",
        r"Failed to connect to GCS|seconds waiting for clients",
        "Ray's nodes did not all meet",
        "see the other members' logs, and any firewall",
        is_symptom=True,
    ),
    Signature(
        "memory_held",
        r"on startup is less than desired",
        "another process holds the device's memory",
        "end it, or lower --gpu-memory-utilization",
    ),
    Signature(
        "no_cache",
        r"No available memory for the cache blocks|Available KV cache memory: -",
        "the weights fill the memory budget",
        "use more devices, or raise --gpu-memory-utilization",
    ),
    Signature(
        "context",
        r"larger than the (available KV cache memory|maximum number of tokens)",
        "the KV cache cannot hold one sequence of full length",
        "lower --max-model-len",
    ),
    Signature(
        "divisible", r"(is not|must be) divisible by", "tp does not divide a dimension of the model", "use a smaller tp"
    ),
    Signature(
        "headless",
        r"must not use --headless",
        "a start rank made vLLM balance on every host",
        "remove data-parallel flags from args",
    ),
    Signature(
        "export",
        r"Cannot find the config file for ascend",
        "the weights are not quantised for vllm-ascend",
        "use the matching export, or remove --quantization",
    ),
    Signature(
        "tensors",
        r"weights were not initialized from checkpoint",
        "tensors are missing from the weights",
        "verify the shards, and the MTP weights if you speculate",
    ),
    Signature(
        "mooncake_library",
        r"ascend_transport\.so: cannot open",
        "/usr/local/lib is not on the library path",
        "remove LD_LIBRARY_PATH from env",
    ),
    Signature(
        "kv_sizes",
        r"KV transfer '\w+' config has a conflicting",
        "kv-transfer-config contradicts the sizes",
        "remove the sizes from it",
    ),
    Signature(
        "kv_rank_table",
        r"Can't read the target server_id",
        "LLMDataDist did not find this host and device in its rank table",
        "check ascend_address, and allow container.privileged",
    ),
    Signature(
        "no_mooncake",
        r"No module named 'mooncake|Please install mooncake",
        "the image lacks Mooncake",
        "use an image of 0.11.0 or later",
    ),
    Signature(
        "no_proxy",
        r"can't open file '.*load_balance_proxy",
        "the router's image lacks vllm-ascend's examples",
        "set router.image to an official image",
    ),
    Signature(
        "lora_rank",
        r"is greater than max_lora_rank",
        "an adapter's rank is too high",
        "raise --max-lora-rank",
    ),
    Signature(
        "slow_load",
        r"Timed out waiting for engines to send initial message",
        "the load outlasted vLLM's wait, or an engine died",
        "raise env.VLLM_ENGINE_READY_TIMEOUT_S",
        is_symptom=True,
    ),
)
