"""Log lines that explain why SGLang failed to start."""

from __future__ import annotations

from ..._planner.engine import Signature

SIGNATURES = (
    Signature(
        "sglang_flag",
        r"(sglang serve|launch_server\.py|launch_router\.py): error: ",
        "SGLang refuses a flag",
        "correct args or router.args, or engine_version",
    ),
    Signature(
        "sglang_router",
        r"No module named 'sglang_router'",
        "the image does not hold SGLang's router",
        "set router.image to one that has the package sglang-router",
    ),
    Signature(
        "sglang_port",
        r"is used by a process already|at \d+ is not available in",
        "a port of SGLang is taken",
        "end what holds it, or give --dist-init-addr another port",
    ),
    Signature(
        "sglang_memory",
        r"Not enough memory.*--mem-fraction-static|leave no GPU memory for the KV cache",
        "the weights fill the memory budget",
        "use more devices, or raise --mem-fraction-static",
    ),
    Signature(
        "sglang_memory_held",
        r"memory capacity is unbalanced",
        "another process holds memory on some of the devices",
        "end it, or choose other devices",
    ),
    Signature(
        "sglang_length",
        r"greater than the derived context_length",
        "the context is beyond the model's",
        "lower --context-length",
    ),
    Signature(
        "sglang_model", r"has no SGlang implementation", "the image is older than the model", "use a newer image"
    ),
    Signature(
        "sglang_sides",
        r"(Page size|KV cache dtype|Transfer backend) mismatch: prefill",
        "prefill and decode keep their caches differently",
        "give the flag that this line names once, for both",
    ),
    Signature(
        "memfabric_missing",
        r"No module named '(memfabric_hybrid|mf_adapter)'",
        "the image does not hold MemFabric",
        "use an image of SGLang that was built for Ascend",
    ),
    Signature(
        "memfabric_store",
        r"Failed create mf store|Ascend Transfer Engine initialization failed",
        "MemFabric could not reach or open its store, or has the wrong protocol",
        "see the first prefill replica's log; outside an A3 super pod, set ASCEND_MF_TRANSFER_PROTOCOL to device_rdma",
    ),
    Signature(
        "sglang_watchdog",
        r"watchdog timeout \(",
        "a step took longer than SGLang's own watchdog allows",
        "see the other members' logs; if it was only slow, raise --watchdog-timeout",
        is_symptom=True,
    ),
)
