"""Asks the official vLLM wheel whether it would start with each of several command lines.

Run it with environments.judge_python():  python judge.py VERDICTS.json < CASES.json

  case     {"argv": ["vllm", "serve", MODEL, ...], "env": {...}, "model_config": {the model's config.json}}
  verdict  {"accepted": bool, "error": str | null, "parallel": {...} | null, "headless": bool,
            "kv_transfer": {...} | null, "lora": {...} | null, "adapters": {NAME: PATH}}

`vllm serve` itself runs, up to the point where it would launch an engine. vllm-ascend's own checks do not run.
"""

from __future__ import annotations

import argparse
import io
import json
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr
from pathlib import Path
from typing import Any, NoReturn
from unittest import mock

PARALLEL_FIELDS = (
    "tensor_parallel_size",
    "pipeline_parallel_size",
    "data_parallel_size",
    "data_parallel_size_local",
    "data_parallel_rank",
    "prefill_context_parallel_size",
    "decode_context_parallel_size",
    "cp_kv_cache_interleave_size",
    "enable_expert_parallel",
    "nnodes",
    "node_rank",
    "data_parallel_external_lb",
    "data_parallel_hybrid_lb",
    "distributed_executor_backend",
)
KV_TRANSFER_FIELDS = ("kv_connector", "kv_role", "kv_port", "kv_connector_extra_config")
LORA_FIELDS = ("max_lora_rank", "max_loras")
# The KV connectors that vllm-ascend 0.23 adds to vLLM's.
ASCEND_CONNECTORS = (
    "AscendStoreConnector",
    "LMCacheAscendConnector",
    "MooncakeConnectorStoreV1",
    "MooncakeConnectorV1",
    "MooncakeHybridConnector",
    "MooncakeLayerwiseConnector",
    "RecomputeCPUOffloadConnector",
    "UCMConnector",
)
# Each path through `vllm serve` hands its finished configuration to one of these.
LAUNCHERS = (
    "vllm.v1.engine.async_llm.AsyncLLM.from_vllm_config",
    "vllm.entrypoints.cli.serve.launch_core_engines",
    "vllm.entrypoints.cli.serve.CoreEngineProcManager",
    "vllm.entrypoints.cli.serve.MultiprocExecutor",
)
# These would start servers by another path, before any configuration exists.
UNJUDGED_FLAGS = ("grpc", "data_parallel_multi_port_external_lb")
SKIPPED_STEPS = (
    "signal.signal",
    "vllm.entrypoints.cli.serve.setup_multiprocess_prometheus",
    "vllm.entrypoints.openai.api_server.create_server_socket",
    "vllm.entrypoints.openai.api_server.create_server_unix_socket",
    "vllm.entrypoints.openai.api_server.decorate_logs",
    "vllm.v1.engine.utils.get_engine_zmq_addresses",
    # It needs the tokenizer, and a case brings only config.json.
    "vllm.config.reasoning.ReasoningConfig.initialize_token_ids",
)


class LaunchReached(BaseException):
    """Not an Exception, so that vLLM's handlers let it through."""

    def __init__(self, vllm_config: Any) -> None:
        sections = {"parallel": PARALLEL_FIELDS, "kv_transfer": KV_TRANSFER_FIELDS, "lora": LORA_FIELDS}
        self.read = {
            section: {name: getattr(config, name) for name in fields}
            for section, fields in sections.items()
            if (config := getattr(vllm_config, f"{section}_config"))
        }


def stop_at_launch(vllm_config: Any, *_args: Any, **_kwargs: Any) -> NoReturn:
    raise LaunchReached(vllm_config)


def refuse_network(event: str, arguments: tuple[Any, ...]) -> None:
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"):
        raise OSError(f"The judge opens no connection: {event}{arguments}")


def install_platform() -> None:
    import vllm.platforms
    from vllm.platforms.cpu import CpuPlatform

    class JudgePlatform(CpuPlatform):
        @classmethod
        def check_and_update_config(cls, vllm_config: Any) -> None:
            """The CPU's adjustments, such as its choice of executor, do not apply to an NPU."""
            vllm_config.cache_config.block_size = 128  # As vllm-ascend sets it, bar a few models.

    vllm.platforms._current_platform = JudgePlatform()


def register_ascend_quantization() -> None:
    import torch
    from vllm.model_executor.layers.quantization import register_quantization_config
    from vllm.model_executor.layers.quantization.base_config import QuantizationConfig

    @register_quantization_config("ascend")
    class Placeholder(QuantizationConfig):
        @classmethod
        def from_config(cls, config: dict[str, Any]) -> Placeholder:
            return cls()

        @classmethod
        def get_min_capability(cls) -> int:
            return 0

        @staticmethod
        def get_config_filenames() -> list[str]:
            return []

        def get_name(self) -> str:
            return "ascend"

        def get_supported_act_dtypes(self) -> list[torch.dtype]:
            return [torch.float16, torch.bfloat16]

        def get_quant_method(self, layer: Any, prefix: str) -> None:
            return None


def register_ascend_connectors() -> None:
    from vllm.distributed.kv_transfer.kv_connector.factory import KVConnectorFactory

    example = KVConnectorFactory.get_connector_class_by_name("ExampleConnector")
    for name in ASCEND_CONNECTORS:
        KVConnectorFactory.register_connector(name, example.__module__, example.__name__)


@contextmanager
def serve_without_engine() -> Iterator[None]:
    with ExitStack() as patches:
        for launcher in LAUNCHERS:
            patches.enter_context(mock.patch(launcher, stop_at_launch))
        for step in SKIPPED_STEPS:
            patches.enter_context(mock.patch(step))
        # A child process would import vLLM again for each architecture, and lack our platform.
        patches.enter_context(mock.patch("vllm.model_executor.models.registry._run_in_subprocess", lambda job: job()))
        yield


def parse(arguments: list[str]) -> argparse.Namespace:
    from vllm.entrypoints.cli.serve import ServeSubcommand
    from vllm.utils.argparse_utils import FlexibleArgumentParser

    # A fresh parser each time: vLLM modifies its default values in place.
    parser = FlexibleArgumentParser(prog="vllm")
    ServeSubcommand().subparser_init(parser.add_subparsers(dest="subparser"))
    complaints = io.StringIO()
    try:
        with redirect_stderr(complaints):
            return parser.parse_args(arguments)
    except SystemExit:
        raise ValueError(complaints.getvalue().split(": error: ", 1)[-1].strip() or "the parser exited") from None


def serve(options: argparse.Namespace) -> None:
    from vllm.entrypoints.cli.serve import ServeSubcommand

    for flag in UNJUDGED_FLAGS:
        if getattr(options, flag):
            raise NotImplementedError(f"the judge cannot follow --{flag.replace('_', '-')}")
    ServeSubcommand().validate(options)
    ServeSubcommand.cmd(options)


def judge(case: dict[str, Any]) -> dict[str, Any]:
    argv = case["argv"]
    if argv[:2] != ["vllm", "serve"] or len(argv) < 3:
        raise ValueError(f"A case must begin with `vllm serve MODEL`, not {argv[:3]}")
    verdict: dict[str, Any] = {"accepted": False, "headless": False, "adapters": {}}
    verdict.update(error=None, parallel=None, kv_transfer=None, lora=None)
    with tempfile.TemporaryDirectory() as model, mock.patch.dict(os.environ, case.get("env", {})):
        # auto_map names code that lies beside the real weights.
        model_config = {key: value for key, value in case["model_config"].items() if key != "auto_map"}
        Path(model, "config.json").write_text(json.dumps(model_config))
        try:
            options = parse(["serve", *(model if word == argv[2] else word for word in argv[2:])])
            verdict["headless"] = options.headless
            verdict["adapters"] = {module.name: module.path for module in options.lora_modules or ()}
            serve(options)
        except LaunchReached as launch:
            verdict.update(accepted=True, **launch.read)
        except Exception as error:
            verdict["error"] = f"{type(error).__name__}: {error}".replace(model, argv[2])
    return verdict


def main() -> None:
    verdicts_file = Path(sys.argv[1])
    cases = json.load(sys.stdin)
    sys.addaudithook(refuse_network)
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(HF_HUB_OFFLINE="1", VLLM_NO_USAGE_STATS="1", VLLM_CACHE_ROOT=cache)
        os.environ.setdefault("VLLM_LOGGING_LEVEL", "ERROR")
        install_platform()
        register_ascend_quantization()
        register_ascend_connectors()
        with serve_without_engine():
            verdicts_file.write_text(json.dumps([judge(case) for case in cases], indent=2))


if __name__ == "__main__":
    main()
