"""LoRA adapters: those of LoraModules, and the two routes, which answer 200 to nearly every failure."""

from __future__ import annotations

import json
import os
import re
import threading
from collections.abc import Callable

from ..failure import StartFailure
from ..http_server import Request, Routes
from . import files
from .api import Api
from .config import Config

FAILED = "Call to load LoRA method failed:"


class Adapters:
    def __init__(self, config: Config, api: Api) -> None:
        self._loaded = api.adapters
        self._one_at_a_time = threading.Lock()
        modules = config.deploy.get("LoraModules", [])
        # At 0 the workers make room for exactly the adapters of the start.
        self._slots = config.deploy.get("maxLoras") or len(modules)
        ranks = [_rank(module["path"]) or 0 for module in modules]
        self._highest_rank = config.deploy.get("maxLoraRank") or max(ranks, default=0)
        if modules and config.model.get("plugin_params"):
            raise StartFailure("ValueError: LoRA cannot be used together with a plugin")
        for module in modules:
            outcome = self.load(module["name"], module["path"])
            if not outcome.startswith("Success"):
                raise StartFailure(outcome)

    def routes(self) -> Routes:
        return {
            "POST /v1/load_lora_adapter": lambda request: self._answer(request, self.load),
            "POST /v1/unload_lora_adapter": lambda request: self._answer(request, lambda name, _: self.unload(name)),
        }

    def load(self, name: str, path: str) -> str:
        if name in self._loaded:
            return f"The LoRA adapter '{name}' has already been added."
        if len(self._loaded) == self._slots:
            return f"{FAILED}The number of LoRA adapters exceeds 'max_loras', and none are currently unloading."
        rank = _rank(path)
        if rank is None:
            return f"{FAILED} Loading LoRA '{name}' failed: No adapter found for '{path}'."
        if rank > self._highest_rank:
            return f"{FAILED} LoRA rank is greater than max_lora_rank."
        self._loaded[name] = path
        return f"Success: LoRA adapter '{name}' added successfully."

    def unload(self, name: str) -> str:
        if self._loaded.pop(name, None) is None:
            return f"The LoRA adapter '{name}' cannot be found."
        return f"Success: LoRA adapter '{name}' removed successfully."

    def _answer(self, request: Request, operation: Callable[[str, str], str]) -> None:
        try:
            body = json.loads(request.body)
            name, path = str(body.get("lora_name", "")), str(body.get("lora_path", ""))
        except (ValueError, AttributeError):
            status, text = 200, "Req body converts to json fail."
        else:
            if not re.fullmatch(r"[A-Za-z0-9_-]{1,256}", name):
                status, text = 503, "Input invalid lora name"
            elif not re.fullmatch(r"[A-Za-z0-9_./-]*", path) or ".." in path:
                status, text = 503, "Input invalid lora path"
            else:
                with self._one_at_a_time:
                    status, text = 200, operation(name, path)
        # Plain text that calls itself JSON, as MindIE's does.
        request.reply(status, text, "application/json")


def _rank(directory: str) -> int | None:
    """None for a directory that holds no usable adapter."""
    try:
        files.check_model_directory(directory, "adapter_config.json")
        os.stat(f"{directory}/adapter_model.safetensors")
        with open(f"{directory}/adapter_config.json") as file:
            return int(json.load(file)["r"])
    except (StartFailure, OSError, ValueError, KeyError, TypeError):
        return None
