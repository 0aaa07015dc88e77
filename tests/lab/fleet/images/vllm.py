"""The image of vllm-ascend."""

from __future__ import annotations

from ..standin_files import entry_script
from .image import CANN_ENTRYPOINT, LIBRARY, SOC_VERSION, Image

_PROXIES = "/vllm-workspace/vllm-ascend/examples/disaggregated_prefill_v1"
# One stand-in under each tag that the recipes name for a stable release.
_TAGS = {"vllm": "v0.23.0", "vllm_0_23_post1": "v0.23.0.post1", "vllm_0_30": "v0.30.0.post2"}
_SUFFIX = {"a2": "", "a3": "-a3", "310p": "-310p", "950": "-a5"}
# The proxies load their app as uvicorn does, so that a middleware which is put around the app takes effect.
_UVICORN = """\
class Config:
    def __init__(self, app):
        self.app = app

    def load(self):
        self.loaded_app = self.app
"""


def images(hardware: str, common: dict[str, str]) -> dict[str, Image]:
    files = {
        **common,
        "/usr/local/bin/vllm": entry_script(LIBRARY, "vllm.serve"),
        "/usr/local/bin/mooncake_master": entry_script(LIBRARY, "vllm.mooncake_master"),
        "/usr/local/bin/ray": entry_script(LIBRARY, "vllm.ray_cli"),
        "/usr/lib/python3/dist-packages/uvicorn.py": _UVICORN,
        f"{_PROXIES}/load_balance_proxy_server_example.py": entry_script(LIBRARY, "vllm.proxy"),
        f"{_PROXIES}/load_balance_proxy_layerwise_server_example.py": entry_script(LIBRARY, "vllm.proxy", "True"),
    }
    environment = {"SOC_VERSION": SOC_VERSION[hardware], "TASK_QUEUE_ENABLE": "1", "OMP_NUM_THREADS": "1"}
    return {
        key: Image("ascend/vllm-ascend", f"{tag}{_SUFFIX[hardware]}", files, CANN_ENTRYPOINT, environment, "/workspace")
        for key, tag in _TAGS.items()
    }
