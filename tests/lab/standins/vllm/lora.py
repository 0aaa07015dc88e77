"""vLLM's LoRA adapters: those of the command line, and the routes that load and unload them."""

from __future__ import annotations

import json
import os
from argparse import Namespace

from .. import adapters
from ..http_server import Request, Routes
from .rules import require

_RANKS = (1, 8, 16, 32, 64, 128, 256, 320, 512)


def _may_change() -> bool:
    return os.environ.get("VLLM_ALLOW_RUNTIME_LORA_UPDATING", "0").strip().lower() in ("1", "true")


def _load(flags: Namespace, directory: str) -> str:
    if not flags.enable_lora:
        raise adapters.BadAdapter("LoRA is not enabled. Use --enable-lora to enable LoRA.")
    adapters.check(directory, flags.max_lora_rank or 16)
    return directory


def at_start(flags: Namespace) -> dict[str, str]:
    servers = flags.api_server_count or (flags.data_parallel_size if flags.data_parallel_rank is None else 1)
    require(
        flags.headless or servers == 1 or not _may_change(),
        "VLLM_ALLOW_RUNTIME_LORA_UPDATING cannot be used with api_server_count > 1",
    )
    require(flags.max_lora_rank in (None, *_RANKS), f"max_lora_rank must be one of {_RANKS}")
    loaded = {}
    for word in flags.lora_modules or ():
        is_pair = "=" in word and "," not in word
        module = dict(zip(("name", "path"), word.split("="))) if is_pair else json.loads(word)
        loaded[module["name"]] = _load(flags, module["path"])
    return loaded


def routes(flags: Namespace, loaded: dict[str, str]) -> Routes:
    def refuse(request: Request, status: int, message: str) -> None:
        request.reply_json(status, {"error": {"message": message, "code": status}})

    def load(request: Request) -> None:
        body = json.loads(request.body)
        name, path = body.get("lora_name"), body.get("lora_path")
        if not name or not path:
            return refuse(request, 400, "Both 'lora_name' and 'lora_path' must be provided.")
        if name in loaded and not body.get("load_inplace"):
            return refuse(request, 400, f"The lora adapter '{name}' has already been loaded.")
        try:
            loaded[name] = _load(flags, path)
        except adapters.BadAdapter as problem:
            return refuse(request, 404 if "No adapter found" in str(problem) else 500, str(problem))
        return request.reply(200, f"Success: LoRA adapter '{name}' added successfully.")

    def unload(request: Request) -> None:
        name = json.loads(request.body).get("lora_name")
        if loaded.pop(name, None) is None:
            return refuse(request, 404, f"The lora adapter '{name}' cannot be found.")
        return request.reply(200, f"Success: LoRA adapter '{name}' removed successfully.")

    return {"POST /v1/load_lora_adapter": load, "POST /v1/unload_lora_adapter": unload} if _may_change() else {}
