"""Asks the importable SGLang what its server's parser makes of each of several command lines.

Run it with environments.sglang_python():  python -m tests.real.sglang_judge VERDICTS.json < CASES.json

  case     the words after `python3 -m sglang.launch_server`
  verdict  {"error": str | null, "read": {the parser's values}}

Only the parser runs. SGLang's later checks ask the NPU for its memory.
"""

from __future__ import annotations

import argparse
import importlib
import io
import json
import sys
from contextlib import redirect_stderr
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest import mock

# The parser's module imports these for kernels, images and notebooks.
ABSENT_PACKAGES = ("IPython", "torchvision", "triton")


class Placeholders:
    """Imports ABSENT_PACKAGES as mocks."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        loader: Any = self
        return ModuleSpec(name, loader, is_package=True) if name.partition(".")[0] in ABSENT_PACKAGES else None

    def create_module(self, spec: ModuleSpec) -> Any:
        return mock.MagicMock(__path__=[], __spec__=spec, __name__=spec.name, __version__="3.0.0")

    def exec_module(self, module: ModuleType) -> None:
        pass


def make_importable() -> None:
    # These must find out first that the packages are absent.
    for library in ("torch._dynamo", "torch._inductor.compile_fx", "transformers.processing_utils"):
        importlib.import_module(library)
    # Older releases register model types that Transformers now has too.
    configs = importlib.import_module("transformers").AutoConfig
    register = configs.register
    configs.register = lambda name, config, **_: register(name, config, exist_ok=True)
    finder: Any = Placeholders()
    sys.meta_path.append(finder)


def server_parser() -> argparse.ArgumentParser:
    make_importable()
    parser = argparse.ArgumentParser(prog="sglang serve")
    importlib.import_module("sglang.srt.server_args").ServerArgs.add_cli_args(parser)
    return parser


def judge(parser: argparse.ArgumentParser, words: list[str]) -> dict[str, Any]:
    with redirect_stderr(io.StringIO()) as complaint:
        try:
            return {"error": None, "read": vars(parser.parse_args(words))}
        except SystemExit:
            return {"error": complaint.getvalue().splitlines()[-1], "read": {}}


if __name__ == "__main__":
    official = server_parser()
    verdicts = [judge(official, words) for words in json.load(sys.stdin)]
    Path(sys.argv[1]).write_text(json.dumps(verdicts, default=str))
