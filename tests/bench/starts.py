"""How long an update keeps a replica out of rotation, with and without reading its weights ahead."""

from itertools import count

from ..driving import running_lab, vllm
from ..real_weights import SHARD_BYTES, drop_from_cache, model_on_disk
from .rows import Row
from .timing import medians

SHARDS = 48
# Prints the longest time for which the replica's launcher did not say that it serves. The gateways ask it the same.
_WATCH = """
import pathlib, sys, time, urllib.request
print("started", flush=True)
longest, last, deadline = 0, time.monotonic(), time.monotonic() + 900
while not pathlib.Path(sys.argv[1]).exists() and time.monotonic() < deadline:
    try:
        urllib.request.urlopen("http://192.0.2.11:7100/", timeout=1).close()
        longest, last = max(longest, time.monotonic() - last), time.monotonic()
    except OSError:
        pass
    time.sleep(0.05)
print(longest)
"""


def out_of_rotation(rounds=3):
    with model_on_disk(SHARDS) as model, running_lab(1, "--share", model) as lab:
        # The stand-in reads no weights, so `setup` does in its place: each shard in turn, as vLLM's loader does.
        load = f"cat {model}/*.safetensors > /dev/null"
        service = vllm(model=str(model), devices=[0], setup=load, env={"STANDIN_LOAD_SECONDS": 0})
        revisions, stop_file = count(), model / "stop"
        lab.deploy({"s": service})

        def update(reads_ahead):
            drop_from_cache(model)
            stop_file.unlink(missing_ok=True)
            with lab.background("run", "python", "-c", _WATCH, stop_file) as watcher:
                assert watcher.stdout.readline() == "started\n"
                lab.deploy({"s": {**service, "revision": str(next(revisions))}}, ascend_read_ahead=reads_ahead)
                stop_file.touch()
                return float(watcher.stdout.read())

        without, ahead = medians(rounds, lambda: update(False), lambda: update(True))
    detail = f"{ahead:.1f} s against {without:.1f} s, with {SHARDS * SHARD_BYTES >> 30} GiB that are not cached"
    yield Row("Time out of rotation with reading ahead, against without", ahead / without, "x", 1, 0.7, detail)
