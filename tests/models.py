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


def checksums_on(lab, directory):
    """By node, as `checksums` gives them."""
    script = f"cd {directory}; find . -name .ascend-weights -prune -o -type f -exec sha256sum {{}} +"
    return {
        node: {line[68:]: line[:64] for line in listing.splitlines()}
        for node, listing in lab.on_every_node(script).items()
    }


def flip_a_byte(path):
    """A script that leaves the size and the time as they were, as a failing disk does."""
    return f"touch -r {path} /tmp/t; printf '?!' | dd of={path} bs=1 seek=5000 conv=notrunc; touch -r /tmp/t {path}"
