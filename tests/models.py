"""Small models whose shards have true headers and seeded contents."""

import hashlib
import json
import random

from .planning import QWEN3_32B


def write_model(directory, shard_bytes=1 << 16, shards=3, seed=0):
    (directory / "extra").mkdir(parents=True, exist_ok=True)
    names = {f"t{n}": f"model-{n:05}-of-{shards:05}.safetensors" for n in range(1, shards + 1)}
    for tensor, name in names.items():
        header = json.dumps({tensor: {"dtype": "U8", "shape": [shard_bytes], "data_offsets": [0, shard_bytes]}})
        data = random.Random(f"{seed} {name}").randbytes(shard_bytes)
        (directory / name).write_bytes(len(header).to_bytes(8, "little") + header.encode() + data)
    (directory / "model.safetensors.index.json").write_text(json.dumps({"weight_map": names}))
    (directory / "config.json").write_text(json.dumps(QWEN3_32B))
    (directory / "extra/{{ a name }}.txt").write_text("")
    return directory


def checksums(directory):
    files = (path for path in directory.rglob("*") if path.is_file() and ".ascend-weights" not in path.parts)
    return {str(path.relative_to(directory)): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}
