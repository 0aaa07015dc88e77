"""The FastDeploy stand-in refuses what FastDeploy refuses."""

from __future__ import annotations

import pytest

from ..fleet.model_shapes import QWEN3
from ..standins.failure import StartFailure
from ..standins.fastdeploy import api_server, flags, rules
from ..standins.fastdeploy.splitwise import Scheduler

DECODE = "--splitwise-role decode --scheduler-name splitwise --pd-comm-port 2334"


@pytest.mark.parametrize("flag", ["--served-model-name s", "--load-choices default", "--cache-queue-port 1,2"])
def test_flags_of_later_releases_fail_as_in_argparse(flag: str) -> None:
    with pytest.raises(SystemExit, match="2"):
        flags.parse(flag.split())


@pytest.mark.parametrize(
    ("command_line", "complaint"),
    [
        ("-tp 16", "nnode: 2, but got 1"),
        ("-tp 8 --ips a,b", "nnode: 1, but got 2"),
        ("-tp 2 --data-parallel-size 2", "TP and EP"),
        ("-tp 3", "attention heads"),
        ("--max-num-seqs 257", "max_num_seqs"),
        ("--max-num-batched-tokens 1024", "max_num_batched_tokens"),
        ("--max-num-partial-prefills 2", "Chunked prefill"),
        ("--splitwise-role decode", "splitwise scheduler"),
        (f"{DECODE} -tp 2 --cache-transfer-protocol rdma --rdma-comm-ports 7671", "2 ports"),
    ],
)
def test_options_are_refused(command_line: str, complaint: str) -> None:
    parsed = flags.parse(command_line.split())
    with pytest.raises(StartFailure, match=complaint):
        rules.check(parsed, QWEN3)
        rules.workers_of_a_node(parsed)


def test_a_node_must_find_itself_in_ips() -> None:
    assert api_server.node_rank(["192.0.2.1", "192.0.2.2"], "192.0.2.2") == 1
    with pytest.raises(StartFailure, match="not in --ips"):
        api_server.node_rank(["192.0.2.1", "192.0.2.2"], "127.0.1.1")


def test_a_port_that_is_taken_is_refused() -> None:
    with api_server.take_port("port", 0, "127.0.0.1") as held, pytest.raises(StartFailure, match="already in use"):
        api_server.take_port("port", held.getsockname()[1], "127.0.0.1")


def test_decode_refuses_a_cache_that_cannot_reach_it_or_does_not_fit() -> None:
    decode = Scheduler(flags.parse(DECODE.split()), "192.0.2.2")
    prefill = {"host": "192.0.2.2", "protocols": ["ipc"], "cache": {"tp": 1, "block_size": 64}}
    assert decode.refusal_of(prefill) is None
    for difference in ({"host": "192.0.2.1"}, {"protocols": ["rdma"]}, {"cache": {"tp": 2, "block_size": 64}}):
        assert decode.refusal_of({**prefill, **difference})
