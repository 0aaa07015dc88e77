"""A model whose shards hold real bytes, for seeing what is in the page cache."""

import json
import os
import subprocess
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from .planning import QWEN3_32B

SHARD_BYTES = 128 << 20


@contextmanager
def model_on_disk(shards):
    """It lies under /var/tmp, since /tmp may be in memory."""
    with TemporaryDirectory(dir="/var/tmp") as directory:
        Path(directory).chmod(0o755)
        Path(directory, "config.json").write_text(json.dumps({**QWEN3_32B, "num_hidden_layers": 1}))
        for name in ("tokenizer.json", "tokenizer_config.json"):
            Path(directory, name).write_text("{}")
        for number in range(shards):
            tensor = {"dtype": "U8", "shape": [SHARD_BYTES], "data_offsets": [0, SHARD_BYTES]}
            header = json.dumps({f"model.layers.0.part{number}.weight": tensor}).encode()
            with Path(directory, f"part{number}.safetensors").open("wb") as file:
                file.write(len(header).to_bytes(8, "little") + header + os.urandom(SHARD_BYTES))
                os.fsync(file.fileno())
        yield Path(directory)


def drop_from_cache(model):
    for path in model.glob("*.safetensors"):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def cached_share(model):
    shards = sorted(model.glob("*.safetensors"))
    listing = subprocess.check_output(["fincore", "--bytes", "--noheadings", "--output", "RES", *shards], text=True)
    return sum(map(int, listing.split())) / (SHARD_BYTES * len(shards))
