"""The image of SGLang."""

from __future__ import annotations

from ..standin_files import entry_script
from .image import CANN_ENTRYPOINT, LIBRARY, Image

_PACKAGES = "/usr/lib/python3/dist-packages"


def images(hardware: str, common: dict[str, str]) -> dict[str, Image]:
    files = {
        **common,
        f"{_PACKAGES}/sglang/launch_server.py": entry_script(LIBRARY, "sglang.server"),
        f"{_PACKAGES}/sglang_router/launch_router.py": entry_script(LIBRARY, "sglang.router"),
        f"{_PACKAGES}/sglang_router/router_args.py": "class RouterArgs:\n    control_plane_api_keys: list\n",
    }
    tag = f"v1.0.1-cann9.1.0-{'a3' if hardware == 'a3' else '910b'}"
    return {"sglang": Image("ascend/sglang", tag, files, CANN_ENTRYPOINT, workdir="/workspace")}
