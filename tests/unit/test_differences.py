"""What the summary and the history say has changed in a replica."""

import pytest
from ansible_collections.npufleet.ascend.plugins.module_utils._containers.differences import differences

from ..planning import mindie, vllm
from .hosts_in_memory import Hosts


def spec_of(service):
    ((_, spec),) = Hosts(1).run("deploy", {"s": service}).specs
    return spec


@pytest.mark.parametrize(
    ("engine", "before", "after", "said"),
    [
        (vllm, "--max-model-len 4096", "--max-model-len 8192", "--max-model-len 4096 -> 8192"),
        (mindie, "--max-seq-len 4096", "--max-seq-len 8192", "maxSeqLen 4096 -> 8192"),
        (mindie, "--max-batch-size 100", "--max-batch-size 150", "maxBatchSize 100 -> 150"),
    ],
)
def test_a_changed_option_is_named_with_both_values(engine, before, after, said):
    found = differences(spec_of(engine(args=before)), spec_of(engine(args=after)), False)
    assert said in found and not any("config.json" in text for text in found)


@pytest.mark.parametrize(
    ("before", "after", "said"),
    [
        ('{"pool": {"size": 1, "same": 2}}', '{"pool": {"size": 3, "same": 2}}', ["size 1 -> 3"]),
        ('{"size": 1}', '{ "size": 1 }', ["/any.json"]),
        ('{"ranks": "0"}', '{"ranks": "%s"}' % ("0" * 50), ["/any.json"]),
        ("a = 1", "a = 2", ["/any.json"]),
        (None, '{"size": 1}', ["/any.json"]),
    ],
)
def test_any_json_file_is_compared_by_its_keys(before, after, said):
    spec = spec_of(vllm())
    old, new = ({**spec, "files": {"/any.json": text} if text else {}} for text in (before, after))
    assert differences(old, new, False) == said
