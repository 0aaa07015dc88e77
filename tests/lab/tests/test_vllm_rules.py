"""The vLLM stand-in refuses the command lines that vLLM refuses."""

from __future__ import annotations

import pytest

from ..fleet.model_shapes import DEEPSEEK, QWEN3
from ..standins import hccl
from ..standins.failure import StartFailure
from ..standins.vllm import flags, rules, topology

pytestmark = pytest.mark.usefixtures("scratch_home")


def role(command_line: str) -> topology.Role:
    parsed = flags.parse(["serve", *command_line.split()])
    rules.check_sizes(parsed)
    rules.check_model(parsed, {"dense": QWEN3, "moe": DEEPSEEK}[parsed.model_tag], "a2")
    return topology.role_of(parsed)


@pytest.mark.parametrize(
    "flag",
    ["--swap-space 4", "--task embed", "--disable-log-requests", "--max-model-len long", "--additional-config {"],
)
def test_removed_and_malformed_flags_fail_as_in_argparse(flag: str) -> None:
    with pytest.raises(SystemExit, match="2"):
        role(f"dense {flag}")


@pytest.mark.parametrize(
    ("command_line", "complaint"),
    [
        ("dense -tp 3", "attention heads"),
        ("dense --enable-expert-parallel", "experts"),
        ("dense --max-model-len 64K", "max_position_embeddings"),
        ("dense -dp 2 --data-parallel-rank 0", "Non-MoE"),
        ("moe -dp 2 --data-parallel-rank 2", "range"),
        ("moe -dp 2 --data-parallel-rank 1 --headless", "must not use --headless"),
        ("moe -dp 4 -dpl 2 --data-parallel-start-rank 3 --headless", "exceed"),
        ("moe -dp 2 -dpl 1 --headless --api-server-count 1", "api-server-count"),
        ("moe -tp 8 --nnodes 3", "divisible by nnodes"),
        ("moe -tp 8 --nnodes 2 --node-rank 1", "--headless"),
    ],
)
def test_impossible_layouts_are_refused(command_line: str, complaint: str) -> None:
    with pytest.raises(StartFailure, match=complaint):
        role(command_line)


@pytest.mark.parametrize(
    ("command_line", "expected"),
    [
        ("dense --tensor_parallel_size=2 --no-enable-prefix-caching -cc.mode 3 -O3", ("internal", [0], 2, True)),
        ("moe -tp 4 -dp 4 -dpl 2 --data-parallel-start-rank 2 --headless", ("internal", [2, 3], 8, False)),
        ("moe -tp 4 -dp 4 -dpl 2 --data-parallel-start-rank 2", ("hybrid", [2, 3], 8, False)),
        ("moe -tp 8 -pp 2 --nnodes 2 --node-rank 1 --headless", ("nnodes", [1], 8, False)),
    ],
)
def test_roles(command_line: str, expected: tuple[str, list[int], int, bool]) -> None:
    found = role(command_line)
    assert (found.mode, found.ranks, found.devices, found.leads) == expected


@pytest.mark.parametrize(
    ("variable", "good", "bad"),
    [
        ("HCCL_SOCKET_IFNAME", "l", "=l"),
        ("HCCL_SOCKET_IFNAME", "=lo", "bond9"),
        ("GLOO_SOCKET_IFNAME", "lo", "=lo"),
        ("HCCL_IF_IP", "127.0.0.1", "198.51.100.11"),
        ("HCCL_CONNECT_TIMEOUT", "7200", "60"),
    ],
)
def test_network_variables_are_checked(variable: str, good: str, bad: str, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv(variable, good)
    hccl.check_environment()
    monkeypatch.setenv(variable, bad)
    with pytest.raises(StartFailure, match=variable):
        hccl.check_environment()
