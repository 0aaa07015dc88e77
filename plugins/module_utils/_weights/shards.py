"""Summarises a directory of weights from its index and the headers of its shards, reading almost none of the data."""

from __future__ import annotations

import hashlib
import json
import os
import re
import stat
from pathlib import Path
from typing import Any

from .._facts import Presharded, Weights
from .chat_template import marks_in
from .description import read_description
from .model_files import CONFIG, read_object

_LARGEST_HEADER = 100 << 20  # The limit of the safetensors format.
_SAMPLE_BYTES = 4096
# A host's reply names no more than this many files and absent tensors, so that it stays small.
_MOST_FILES, _MOST_TENSORS = 200, 5
# A higher count in a name such as model-00001-of-99999 is no count of shards.
_MOST_SHARDS = 10000
_NUMBERED = re.compile(r"(.*\D)(\d{1,6})(-of-)(\d{1,6})(\.safetensors|\.bin)")


def inspect_weights(location: str) -> Weights:
    directory = Path(location)
    try:
        names = sorted(os.listdir(directory))
        config, config_status = read_object(directory / CONFIG)[1], (directory / CONFIG).stat()
        directory_status = directory.stat()
    except (OSError, ValueError):
        return {}  # Reading the config has already said why.
    weight_map, stated_bytes, damaged = _read_index(directory, names)
    shards = sorted(set(weight_map.values())) or _shards_without_index(names)
    present = [name for name in shards if (directory / name).exists()]
    tensors: dict[str, int] = {}
    fingerprint = hashlib.sha256(json.dumps(config, sort_keys=True).encode())
    for name in present:
        try:
            entries, sample = _read_shard(directory / name)
        except (OSError, ValueError) as error:
            damaged[name] = str(error)
            continue
        tensors.update({tensor: entry["loaded_bytes"] for tensor, entry in entries.items()})
        fingerprint.update(name.encode(errors="replace") + sample)
    readable = {name for name in present if name not in damaged and name.endswith(".safetensors")}
    absent = [tensor for tensor, name in weight_map.items() if name in readable and tensor not in tensors]
    return {
        "files": [name for name in names if name not in shards][:_MOST_FILES],
        "shards": len(present),
        "missing": [name for name in shards if name not in present],
        "damaged": damaged,
        "absent_tensors": absent[:_MOST_TENSORS],
        "outside_links": _links_leading_out(directory, [CONFIG, *present]),
        "fingerprint": fingerprint.hexdigest()[:16],
        "stated_bytes": stated_bytes,
        "presharded": _presharded(names),
        "description": read_description(directory),
        "chat_marks": marks_in(directory),
        "config_uid": config_status.st_uid,
        "config_mode": stat.S_IMODE(config_status.st_mode),
        "directory_uid": directory_status.st_uid,
        "directory_mode": directory_status.st_mode & 0o777,
        **_sizes(tensors, config),
    }


def glance(location: str) -> Weights:
    """What a listing of the directory says of the weights. It is cheap enough for every run."""
    try:
        names = sorted(os.listdir(location))
        # Mistral's models hold a second copy in their own format.
        shards = _shards_without_index([name for name in names if not name.startswith("consolidated")])
        statuses = {name: Path(location, name).stat() for name in (*shards, *{CONFIG}.intersection(names))}
    except OSError:
        return {}
    files = [name for name in names if name.startswith("quant_")][:_MOST_FILES]
    listing = [(name, status.st_size, int(status.st_mtime)) for name, status in statuses.items()]
    return {
        "files": files,
        "listed_bytes": sum(statuses[name].st_size for name in shards),
        "stamp": hashlib.sha256(json.dumps(listing).encode()).hexdigest()[:8],
        "presharded": _presharded(names),
    }


def weight_files(location: str) -> list[str]:
    """The names of the config and the shards. A directory that holds no model has none."""
    names = sorted(os.listdir(location))
    return [CONFIG, *_shards_without_index(names)] if CONFIG in names else []


def _read_index(directory: Path, names: list[str]) -> tuple[dict[str, str], int | None, dict[str, str]]:
    """The shard of each tensor, the size that the index states, and the index itself if it is damaged."""
    indexes = [
        name for ending in (".safetensors.index.json", ".bin.index.json") for name in names if name.endswith(ending)
    ]
    found: list[tuple[dict[str, str], int | None, dict[str, str]]] = []
    for name in indexes:
        try:
            index = read_object(directory / name, largest=256 << 20)[1]
            size = (index.get("metadata") or {}).get("total_size")
            weight_map = {tensor: str(shard) for tensor, shard in index["weight_map"].items()}
        except (OSError, ValueError, KeyError, AttributeError) as error:
            found.append(({}, None, {name: f"it is not a shard index ({error})"}))
            continue
        found.append((weight_map, size if isinstance(size, int) else None, {}))
        # A quantiser may leave the index of the original behind, without its shards.
        if not set(weight_map.values()).isdisjoint(names):
            return found[-1]
    has_own_shards = any(name.endswith(".safetensors") for name in names)
    return found[0] if found and (found[0][2] or not has_own_shards) else ({}, None, {})


def _shards_without_index(names: list[str]) -> list[str]:
    """Lists the shards that should exist, judging by names such as model-00001-of-00004."""
    shards = {name for name in names if name.endswith(".safetensors")}
    shards = shards or {name for name in names if name.endswith((".bin", ".pt", ".gguf"))}
    for match in filter(None, map(_NUMBERED.fullmatch, sorted(shards))):
        stem, number, of, count, ending = match.groups()
        if f"{stem}{0:0{len(number)}}{of}{count}{ending}" not in names and int(count) <= _MOST_SHARDS:
            shards.update(f"{stem}{n:0{len(number)}}{of}{count}{ending}" for n in range(1, int(count) + 1))
    return sorted(shards)


def read_header(path: Path) -> dict[str, Any]:
    """Returns a shard's header entries by tensor name. Raises ValueError if the file is damaged."""
    return _read_shard(path)[0]


def _read_shard(path: Path) -> tuple[dict[str, Any], bytes]:
    """Each tensor's entry, and a sample that tells different weights of one shape apart."""
    size = path.stat().st_size
    with path.open("rb") as file:
        start = file.read(24)
        if start.startswith(b"version https://git-lfs"):
            raise ValueError("it is a Git LFS pointer, not the weights")
        file.seek(max(size - _SAMPLE_BYTES, 0))
        sample = b"%d" % size + file.read()
        if path.suffix != ".safetensors":
            return {}, sample
        length = int.from_bytes(start[:8], "little")
        if len(start) < 8 or length > min(size - 8, _LARGEST_HEADER):
            raise ValueError(f"its {size} bytes do not hold a whole header")
        file.seek(8)
        header = file.read(length)
    try:
        entries = {name: entry for name, entry in json.loads(header).items() if name != "__metadata__"}
        for entry in entries.values():
            begin, end = entry["data_offsets"]
            # Engines load float32 weights as 16 bits unless they are told otherwise.
            entry["loaded_bytes"] = (end - begin) // (2 if entry["dtype"] == "F32" else 1)
        expected = 8 + length + max((entry["data_offsets"][1] for entry in entries.values()), default=0)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError("its header is not that of a safetensors file") from error
    if size != expected:
        raise ValueError(f"it has {size} bytes, and its header says {expected}")
    return entries, header + sample


def _sizes(tensors: dict[str, int], config: dict[str, Any]) -> Weights:
    """Adds up the tensors' bytes. Draft layers count apart, since only speculative decoding loads them."""
    language = config["text_config"] if isinstance(config.get("text_config"), dict) else config
    layers = language.get("num_hidden_layers")
    totals: Weights = {"bytes": 0, "expert_bytes": 0, "draft_bytes": 0}
    for name, size in tensors.items():
        layer = re.match(r"(?:language_model\.)?model\.layers\.(\d+)\.", name)
        if name.startswith("mtp.") or (layer and isinstance(layers, int) and int(layer.group(1)) >= layers):
            totals["draft_bytes"] += size
        else:
            totals["bytes"] += size
            totals["expert_bytes"] += size if ".experts." in name else 0
    return totals


def _presharded(names: list[str]) -> Presharded | None:
    """Recognises weights that were split beforehand into one part for each device."""
    ranks = {match.group(1) for match in (re.match(r"model-rank-(\d+)-part-", name) for name in names) if match}
    parts = {match.group(1) for match in (re.fullmatch(r"part\d+-of-(\d{1,4})", name) for name in names) if match}
    if ranks:
        return {"layout": "rank files", "parts": len(ranks)}
    return {"layout": "part directories", "parts": int(min(parts))} if parts else None


def _links_leading_out(directory: Path, names: list[str]) -> list[str]:
    """Lists the outside directories that links point to. A container mounts only the model's own directory."""
    root = directory.resolve()
    targets = ((directory / name).resolve() for name in names if (directory / name).is_symlink())
    return sorted({str(target.parent) for target in targets if root not in target.parents})
