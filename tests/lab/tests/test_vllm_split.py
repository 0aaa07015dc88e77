"""The stand-ins for vllm-ascend's prefill, decode, proxies and adapters refuse what the real ones refuse."""

from __future__ import annotations

import json
import socket
from pathlib import Path
from typing import Any

import pytest

from ..fleet.model_shapes import DEEPSEEK, QWEN3
from ..standins import host_network
from ..standins.driver import Device
from ..standins.failure import StartFailure
from ..standins.group import Leader, Member
from ..standins.http_server import Routes, serve_in_background
from ..standins.openai_api import OpenAiApi
from ..standins.vllm import flags, kv_config, lora, proxy
from ..standins.vllm.http_client import post
from ..standins.vllm.kv_config import DATADIST, HYBRID, LAYERWISE, MOONCAKE
from ..standins.vllm.kv_transfer import KvTransfer
from ..standins.vllm.proxy_pool import Pools

HERE = "127.0.0.1"
QUESTION = {"model": "m", "prompt": "Who are you?"}
BOTH_RAN = "Prefill ran on prefill and decode on decode"


@pytest.fixture(autouse=True)
def on_loopback(scratch_home: None, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("VLLM_HOST_IP", HERE)


def free_port() -> int:
    with socket.create_server((HERE, 0)) as listener:
        return int(listener.getsockname()[1])


def served(routes: Routes, port: int = 0) -> int:
    listener = host_network.listen(HERE, port)
    serve_in_background(listener, routes)
    return int(listener.getsockname()[1])


def settings(role: str, tp: int = 2, told: tuple[int, int] = (2, 2), **keys: Any) -> kv_config.KvConfig:
    sizes = {side: {"dp_size": 1, "tp_size": size} for side, size in zip(("prefill", "decode"), told)}
    config = {"kv_connector": MOONCAKE, "kv_role": role, "kv_port": free_port(), "kv_connector_extra_config": sizes}
    line = ["serve", "m", "-tp", str(tp), "--kv-transfer-config", json.dumps({**config, **keys})]
    return kv_config.read(flags.parse(line), QWEN3, "0.23.0")


def engine(role: str, model: Any = QWEN3, subnet: str = "198.51.100", **keys: Any) -> int:
    config = settings(role, **keys)
    device = Device.from_fields({"address": f"{subnet}.{len(config.side)}", "netmask": "255.255.255.0"})
    api = OpenAiApi("vLLM", ["m"], Leader(Member(config.side, [0], [vars(device)], {})))
    api.hand_over = KvTransfer(config, model, config.side, [device], 0).hand_over
    return served(api.routes())


def ask(prefill: int, decode: int, layerwise: bool = False) -> str:
    port = free_port()
    sides = f"--prefiller-hosts {HERE} --prefiller-ports {prefill} --decoder-hosts {HERE} --decoder-ports {decode}"
    served(
        proxy.Proxy(proxy.parse(f"--host {HERE} --port {port} {sides}".split(), layerwise), layerwise).routes(), port
    )
    try:
        return post(f"http://{HERE}:{port}/v1/completions", QUESTION).read().decode()
    except OSError:
        return ""


@pytest.mark.parametrize("connector", [MOONCAKE, HYBRID, LAYERWISE])
def test_a_connector_works_with_its_own_proxy_alone(connector: str) -> None:
    pair = engine("kv_producer", kv_connector=connector), engine("kv_consumer", kv_connector=connector)
    assert BOTH_RAN in ask(*pair, layerwise=connector == LAYERWISE)
    assert ask(*pair, layerwise=connector != LAYERWISE) == ""


@pytest.mark.parametrize(
    ("decode", "complaint"),
    [
        ({"told": (4, 2)}, "decode expects"),
        ({"tp": 1, "told": (2, 1)}, "prefill expects"),
        ({"kv_connector": HYBRID}, f"its peer has {HYBRID}"),
        ({"model": DEEPSEEK}, "prefill expects"),
        ({"subnet": "203.0.113"}, "EI0006"),
    ],
)
def test_sides_that_do_not_match_give_no_answer(
    decode: Any, complaint: str, capsys: pytest.CaptureFixture[str]
) -> None:
    assert ask(engine("kv_producer"), engine("kv_consumer", **decode)) == ""
    assert complaint in capsys.readouterr().out


def test_a_wrong_port_or_swapped_sides_give_no_transfer() -> None:
    prefill, decode = engine("kv_producer"), engine("kv_consumer")
    assert ask(free_port(), decode) == ask(prefill, free_port()) == ""
    assert "Prefill ran" not in ask(decode, prefill)


def test_a_consumer_with_mla_cannot_read_a_prompt() -> None:
    with pytest.raises(OSError, match="500"):
        post(f"http://{HERE}:{engine('kv_consumer', DEEPSEEK)}/v1/completions", QUESTION)


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"tp": 4}, "conflicting"),
        ({"told": (2, 4)}, "greater than or equal"),
        ({"tp": 4, "told": (4, 3)}, "divisible"),
        ({"kv_connector_extra_config": {}}, "needs tp_size"),
        ({"kv_connector": DATADIST}, "Unsupported connector"),
    ],
)
def test_a_bad_config_ends_the_start(keys: Any, complaint: str) -> None:
    with pytest.raises(StartFailure, match=complaint):
        settings("kv_producer", **keys)


def test_a_kv_port_that_is_taken_ends_the_start() -> None:
    with pytest.raises(StartFailure, match="Address already in use"):
        engine("kv_producer", kv_port=served({}))


@pytest.mark.parametrize("wrong", [{"server_id": "192.0.2.9"}, {"device_id": "0"}, {"device_ip": "198.51.100.9"}])
def test_llmdatadist_needs_its_own_row(wrong: dict[str, str], tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    def cluster_ids(changes: dict[str, str]) -> list[int]:
        row = {"server_id": HERE, "device_id": "4", "device_ip": "198.51.100.4", "cluster_id": "7", **changes}
        (tmp_path / "table").write_text(json.dumps({"prefill_device_list": [], "decode_device_list": [row]}))
        return kv_config.cluster_ids("decode", HERE, [Device.from_fields({"id": 4, "address": "198.51.100.4"})])

    monkeypatch.setenv("DISAGGREGATED_PREFILL_RANK_TABLE_PATH", str(tmp_path / "table"))
    monkeypatch.setenv("ASCEND_RT_VISIBLE_DEVICES", "4")
    assert cluster_ids({}) == [7]
    with pytest.raises(StartFailure):
        cluster_ids(wrong)


@pytest.mark.parametrize("line", ["--host 0.0.0.0", "--decoder-hosts a b", "--waiting-retry-interval 1"])
def test_the_layerwise_proxy_refuses_bad_flags(line: str) -> None:
    with pytest.raises(SystemExit):
        proxy.parse(line.split(), layerwise=True)


def test_a_busy_proxy_takes_an_instance_back_only_under_another_name() -> None:
    pools = Pools({"decode": ["a:1"]})
    with pools.request():
        pools.remove("decode", "a:1")
        pools.add("decode", "a:1")
        pools.add("decode", "alias:1")
    pools.tend(lambda server: True, most_tries=3)
    assert list(pools.loads["decode"]) == ["alias:1"]


def test_adapters_come_and_go_only_as_vllm_allows(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    (tmp_path / "adapter_config.json").write_text('{"r": 32}')
    (tmp_path / "adapter_model.safetensors").touch()
    line = f"serve m --enable-lora --max-lora-rank 32 --lora-modules a={tmp_path}"
    parsed = flags.parse(line.split())
    assert lora.routes(parsed, {}) == {}
    monkeypatch.setenv("VLLM_ALLOW_RUNTIME_LORA_UPDATING", "1")
    for more in ("--no-enable-lora", "--max-lora-rank 16", "--max-lora-rank 48", "-dp 2", "--lora-modules b=/none"):
        with pytest.raises(StartFailure):
            lora.at_start(flags.parse(f"{line} {more}".split()))

    loaded = lora.at_start(parsed)
    url = f"http://{HERE}:{served(lora.routes(parsed, loaded))}/v1"
    post(f"{url}/load_lora_adapter", {"lora_name": "b", "lora_path": str(tmp_path)})
    post(f"{url}/unload_lora_adapter", {"lora_name": "a"})
    assert list(loaded) == ["b"]
    for verb, name, status in (("load", "b", "400"), ("unload", "a", "404")):
        with pytest.raises(OSError, match=status):
            post(f"{url}/{verb}_lora_adapter", {"lora_name": name, "lora_path": str(tmp_path)})
