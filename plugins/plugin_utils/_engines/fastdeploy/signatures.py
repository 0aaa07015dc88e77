"""Log lines that explain why FastDeploy failed to start."""

from __future__ import annotations

from ..._planner.engine import Signature

SIGNATURES = (
    Signature(
        "no_fastdeploy",
        r"No module named '?(fastdeploy|paddle)\b",
        "the image's python has no FastDeploy 2 or no Paddle",
        "build them into the image, or put their python first on PATH in setup",
    ),
    Signature(
        "fastdeploy_port",
        r"The parameter `\w+`:.* is already in use",
        "one of FastDeploy's ports is taken",
        "end what holds it, or give that flag in args",
    ),
    Signature(
        "fastdeploy_devices",
        r"nnode: \d+, but got \d+|invalid CUDA_VISIBLE_DEVICES",
        "FastDeploy counts on 8 devices a host",
        "use up to 8 on one host, or exactly 8 on several",
    ),
    Signature(
        "fastdeploy_blocks",
        r"total number of blocks cannot be less than zero",
        "the weights leave no memory for the KV cache",
        "raise --gpu-memory-utilization, lower --max-num-batched-tokens, or use more devices",
    ),
    Signature(
        "redis_password",
        r"redis\.exceptions\.AuthenticationError|invalid username-password pair",
        "Redis refuses the password, or wants one",
        "correct secret_env.FD_SCHEDULER_PASSWORD",
    ),
    Signature(
        "redis",
        r"redis\.exceptions\.(Connection|Timeout)Error|Redis is running in protected mode",
        "Redis does not answer this host",
        "check --scheduler-host and --scheduler-port, and Redis's bind and protected-mode",
    ),
    Signature(
        "redis_version",
        r"wrong number of arguments for '[lr]pop' command",
        "Redis is older than 6.2",
        "use a newer Redis",
    ),
    Signature(
        "fastdeploy_side",
        r"No Schedule Nodes",
        "Redis knows no prefill or no decode replica",
        "read the other side's log, and check that the hosts' clocks agree",
        is_symptom=True,
    ),
    Signature(
        "fastdeploy_workers",
        r"Failed to launch worker processes|Failed to initialize FastDeploy LLM engine",
        "FastDeploy's workers did not start",
        "read ~/fastdeploy/log/workerlog.* in the container; only a port to Ascend has an NPU worker",
        is_symptom=True,
    ),
)
