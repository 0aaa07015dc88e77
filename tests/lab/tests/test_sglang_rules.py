"""The SGLang stand-in refuses flags, and sizes, ports and addresses that do not match its peers'."""

from __future__ import annotations

import socket
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from typing import Any

import pytest

from ..fleet.model_shapes import QWEN3
from ..standins.failure import StartFailure
from ..standins.openai_api import HandoverFailure
from ..standins.sglang import flags, server, transfer

A2: Any = SimpleNamespace(host="npu-01", hardware="a2")
NO_REQUEST: Any = None


def parsed(line: str) -> Namespace:
    return flags.parse(["--model-path", "/m", "--disaggregation-transfer-backend", "ascend", *line.split()])


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@pytest.fixture(autouse=True)
def store_url(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("ASCEND_MF_STORE_URL", f"tcp://127.0.0.1:{free_port()}")
    monkeypatch.setattr(transfer, "MEETING_SECONDS", 1)


@pytest.mark.parametrize("line", ["--enable-dp-attention", "--max-model-len 1", "--quantization ascend"])
def test_flags_that_sglang_lacks(line: str) -> None:
    with pytest.raises(SystemExit, match="2"):
        parsed(line)


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("--tp-size 3", "attention heads"),
        ("--tp-size 4 --nnodes 3", "number of nodes"),
        ("--tp-size 4 --attn-dp-size 8", "attn_dp_size"),
        ("--tp-size 4 --dp-size 2 --nnodes 2", "multi-node data-parallel"),
        ("--tp-size 4 --nnodes 2", "--dist-init-addr"),
    ],
)
def test_sizes_that_cannot_work(line: str, complaint: str) -> None:
    with pytest.raises(StartFailure, match=complaint):
        flags.check(parsed(line), QWEN3)


@pytest.mark.parametrize(("line", "complaint"), [("--tp-size 4", "its tp_size is 4"), ("--node-rank 2", "rank: 2")])
def test_a_follower_that_differs_from_its_leader(line: str, complaint: str) -> None:
    common = f"--tp-size 2 --nnodes 2 --dist-init-addr 127.0.0.1:{free_port()}"
    with ThreadPoolExecutor() as pool:
        nodes = [pool.submit(server.meet, parsed(f"{common} {own}"), A2, []) for own in ("", f"--node-rank 1 {line}")]
    assert all(complaint in str(node.exception()) for node in nodes)


def test_the_store_must_be_there_and_a2_needs_rdma(monkeypatch: pytest.MonkeyPatch) -> None:
    with pytest.raises(StartFailure, match="SDMA"):
        transfer.join_store(parsed(""), A2)
    monkeypatch.setenv("ASCEND_MF_TRANSFER_PROTOCOL", "device_rdma")
    with pytest.raises(StartFailure, match="no store"):
        transfer.join_store(parsed(""), A2)
    transfer.offer_store()
    transfer.join_store(parsed(""), A2)


@pytest.mark.parametrize(
    ("line", "request_has", "complaint"),
    [
        ("--page-size 64", {}, "Page size mismatch"),
        ("--pp-size 2", {}, "Decode pp size"),
        ("--tp-size 3", {}, "cannot be mapped"),
        ("", {"bootstrap_port": 1}, "Could not fetch"),
        ("", {"bootstrap_host": "127.0.0.2"}, "Could not fetch"),
        ("", {"bootstrap_room": 2}, "Could not fetch"),
        ("", {"bootstrap_room": None}, "without bootstrap room"),
    ],
)
def test_a_decode_that_does_not_match_its_prefill(line: str, request_has: dict[str, Any], complaint: str) -> None:
    own = parsed(f"--tp-size 2 --disaggregation-bootstrap-port {free_port()}")
    prefill = transfer.Prefill(own, transfer.describe(own, A2, []))
    body = {"bootstrap_host": "127.0.0.1", "bootstrap_port": own.disaggregation_bootstrap_port, "bootstrap_room": 1}
    with ThreadPoolExecutor() as pool, pytest.raises(HandoverFailure, match=complaint):
        pool.submit(prefill.hand_over, NO_REQUEST, body)
        transfer.Decode(transfer.describe(parsed(line), A2, [])).hand_over(NO_REQUEST, {**body, **request_has})
