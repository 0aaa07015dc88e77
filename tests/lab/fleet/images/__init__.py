"""The lab's images: each has the layout of its real counterpart, with a stand-in for the engine."""

from __future__ import annotations

from ...standins.mindie import install
from ..standin_files import standin_sources
from . import fastdeploy, mindie, sglang, vllm
from .image import CANN_ENTRYPOINT, CANN_FILES, LIBRARY, Image

NEVER_READY = """\
#!/bin/sh
echo "[ConfigManager::InitConfigManager] Successfully init config manager"
echo "This stand-in image never becomes ready."
exec sleep infinity
"""


def catalogue(hardware: str) -> dict[str, Image]:
    """The images by their key in `lab_images`."""
    common = {**CANN_FILES, **{f"{LIBRARY}/{name}": text for name, text in standin_sources().items()}}
    broken = {**CANN_FILES, **mindie.classic_files(), install.CLASSIC.daemon: NEVER_READY}
    broken.update({"/usr/local/bin/vllm": NEVER_READY, "/usr/local/bin/ray": NEVER_READY})
    engines = (vllm,) if hardware == "950" else (mindie, vllm, sglang, fastdeploy)
    return {
        **{key: image for engine in engines for key, image in engine.images(hardware, common).items()},
        "broken": Image("lab/broken", "never-ready", broken, CANN_ENTRYPOINT),
        "haproxy": Image("lab/haproxy", "debian", program="/usr/sbin/haproxy"),
        "base": Image("lab/base", "no-engine"),
    }
