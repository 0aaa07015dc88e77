"""Model directories whose shards are sparse files: true headers and sizes, and no data."""

from __future__ import annotations

import json
import math
from pathlib import Path
from typing import Any

from . import model_shapes
from .cache import cached
from .model_shapes import Tensor

MODELS = {"dense": "/data/Qwen3-32B", "moe": "/data/DeepSeek-R1-W8A8", "embed": "/data/Qwen3-Embedding-8B"}
BYTES_PER_ELEMENT = {"I8": 1, "BF16": 2, "F32": 4}
SHARD_BYTES = 4 * 10**9


def weights_directory() -> Path:
    """What every NPU server sees under /data before it changes anything there."""
    return cached("weights", Path(__file__).read_text() + Path(model_shapes.__file__).read_text(), _build)


def _build(data: Path) -> None:
    dense, moe, embed = (data / Path(MODELS[kind]).name for kind in ("dense", "moe", "embed"))
    for directory, config in ((dense, model_shapes.QWEN3), (embed, model_shapes.QWEN3_EMBEDDING)):
        _write_model(directory, config, list(model_shapes.qwen3_tensors(config)), "model")
    tensors = list(model_shapes.deepseek_tensors())
    _write_model(moe, model_shapes.DEEPSEEK, tensors, "quant_model_weight_w8a8_dynamic")
    description = {"model_quant_type": "W8A8_DYNAMIC", **{tensor.name: tensor.quantisation for tensor in tensors}}
    # vllm-ascend looks for the first name and MindIE for the second; the lab serves this model with both.
    _write_json(moe / "quant_model_description.json", description)
    _write_json(moe / "quant_model_description_w8a8_dynamic.json", description)


def _write_model(directory: Path, config: dict[str, Any], tensors: list[Tensor], stem: str) -> None:
    directory.mkdir()
    shards = _split(tensors)
    weight_map = {}
    for number, shard in enumerate(shards, start=1):
        name = f"{stem}-{number:05}-of-{len(shards):05}.safetensors"
        _write_shard(directory / name, shard)
        weight_map.update({tensor.name: name for tensor in shard})
    index = {"metadata": {"total_size": sum(map(_size, tensors))}, "weight_map": weight_map}
    tokens = {name: config[name] for name in ("bos_token_id", "eos_token_id")}
    template = "{% for message in messages %}{{ message.role }}: {{ message.content }}\n{% endfor %}"
    _write_json(directory / f"{stem}.safetensors.index.json", index)
    _write_json(directory / "config.json", config)
    _write_json(directory / "generation_config.json", {**tokens, "do_sample": True, "temperature": 0.6, "top_p": 0.95})
    _write_json(directory / "tokenizer.json", {"version": "1.0", "model": {"type": "BPE", "vocab": {}, "merges": []}})
    _write_json(
        directory / "tokenizer_config.json", {"tokenizer_class": "PreTrainedTokenizerFast", "chat_template": template}
    )


def _size(tensor: Tensor) -> int:
    return math.prod(tensor.shape) * BYTES_PER_ELEMENT[tensor.dtype]


def _split(tensors: list[Tensor]) -> list[list[Tensor]]:
    shards: list[list[Tensor]] = [[]]
    filled = 0
    for tensor in tensors:
        if filled + _size(tensor) > SHARD_BYTES:
            shards.append([])
            filled = 0
        shards[-1].append(tensor)
        filled += _size(tensor)
    return shards


def _write_shard(path: Path, tensors: list[Tensor]) -> None:
    header: dict[str, object] = {"__metadata__": {"format": "pt"}}
    end = 0
    for tensor in tensors:
        start, end = end, end + _size(tensor)
        header[tensor.name] = {"dtype": tensor.dtype, "shape": tensor.shape, "data_offsets": [start, end]}
    encoded = json.dumps(header, separators=(",", ":")).encode()
    encoded += b" " * (-len(encoded) % 8)
    with path.open("wb") as shard:
        shard.write(len(encoded).to_bytes(8, "little") + encoded)
        shard.truncate(8 + len(encoded) + end)


def _write_json(path: Path, content: object) -> None:
    path.write_text(json.dumps(content, indent=2) + "\n")
