"""What a release stored must open in every later one, and upgrading must restart nothing. Never edit these values."""

import pytest
from ansible_collections.npufleet.ascend.plugins.module_utils import _labels

from ..planning import mindie, vllm
from .hosts_in_memory import Hosts

LABELS_1 = {
    "ascend_format": "1",
    "ascend_owner": "default",
    "ascend_service": "s",
    "ascend_replica": "s-npu-1-0",
    "ascend_generation": "0123456789abcdef",
    "ascend_members": '["npu-1","npu-2"]',
    "ascend_devices": "[0,1]",
    "ascend_ports": "[7100,8000]",
    "ascend_endpoints": '["http://192.0.2.1:8000"]',
    "ascend_shared": "false",
    "ascend_launcher": '["192.0.2.1",7100]',
}


def test_labels_of_format_1_are_read():
    identity = _labels.decode(LABELS_1, "ascend-s-npu-1-0")
    assert (identity["members"], identity["devices"], identity["generation"]) == (
        ["npu-1", "npu-2"],
        [0, 1],
        "0123456789abcdef",
    )
    assert _labels.decode(LABELS_1, "made-from-a-committed-image") is None


@pytest.mark.parametrize(
    ("service", "generation"),
    [
        (mindie(), "a855ad86b0096522"),
        (mindie(nodes=2, parallel={"dp": 2}, args="--enable-prefix-caching --dtype half"), "dfb849ddff85cd6f"),
        (vllm(secret_env={"KEY": "value"}, setup="true"), "beb777a787feee5e"),
        (vllm(parallel={"tp": 8, "dp": 2}), "5c57eee341d5eb0a"),
        (vllm(nodes=2), "d5b88f0b12331ac2"),
        (vllm(nodes=2, executor="ray"), "33a848e4dcf122b7"),
    ],
)
def test_an_unchanged_service_keeps_its_generation(service, generation):
    assert Hosts(2).deployed({"s": service}).container("npu-1")["identity"]["generation"] == generation
