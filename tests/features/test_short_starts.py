"""Compile caches from one start to the next, and weights that are read before the drain."""

import time

from ansible_collections.npufleet.ascend.plugins.module_utils._weights.read_ahead import read_ahead

from ..driving import running_lab, vllm
from ..real_weights import cached_share, drop_from_cache, model_on_disk

CACHES = "/var/lib/npufleet-ascend/ascend-s-npu-01-0/.caches"
OLD_KEY, NEW_KEY = "old-key-0123456789", "new-key-0123456789"
# As vLLM does, this writes the key into the cache. A line is added at each start that finds the cache.
COMPILE = 'echo "$VLLM_API_KEY" >> "$VLLM_CACHE_ROOT/cache_key_factors.json"'


def test_a_cache_is_kept_until_a_start_fails_or_the_secret_changes(lab):
    def service(key=OLD_KEY, **keys):
        return {"s": vllm(hosts="npu-01", devices="0-1", setup=COMPILE, secret_env={"VLLM_API_KEY": key}, **keys)}

    def cached():
        return lab.shell("npu-01", f"cat {CACHES}/*/vllm/cache_key_factors.json").split()

    lab.deploy(service())
    assert "start" in lab.deploy(service(revision="2")).text.partition("Longest time in each phase:")[2]
    assert cached() == [OLD_KEY, OLD_KEY]
    assert lab.shell("npu-01", f"stat -c '%U %a' {CACHES} {CACHES}/*").split() == ["root", "700"] * 2

    lab.play("deploy", service(env={"STANDIN_CRASH_ON": "npu-01"})).failed_with("rolled back")
    assert cached() == [OLD_KEY]

    lab.shell("npu-01", "docker commit --pause=false --change 'ENV A=1' ascend-s-npu-01-0 next:v0.23.0")
    lab.deploy(service(NEW_KEY, image="next:v0.23.0"))
    assert cached() == [NEW_KEY]


def test_every_byte_of_real_files_comes_into_the_page_cache():
    with model_on_disk(shards=2) as model:
        drop_from_cache(model)
        assert cached_share(model) < 0.01
        assert read_ahead(model, model / "bookmark", "run", time.monotonic() + 120).is_done
        assert cached_share(model) > 0.99


def test_an_update_reads_the_weights_ahead_unless_it_is_told_not_to():
    with model_on_disk(shards=2) as model, running_lab(1, "--share", model) as lab:
        service = vllm(model=str(model), devices=[0])
        lab.deploy({"s": service})
        drop_from_cache(model)
        # The stand-in reads only the shards' headers.
        lab.deploy({"s": {**service, "revision": "2"}}, ascend_read_ahead=False)
        without = cached_share(model)
        assert "read ahead" in lab.deploy({"s": {**service, "revision": "3"}}).text
        # Some virtual machines give idle pages back within seconds, so not all may be left when the run has ended.
        assert without < 0.5 < cached_share(model)
