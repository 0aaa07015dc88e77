"""An image of FastDeploy as an operator would build it: no entrypoint sources CANN's scripts."""

from __future__ import annotations

from ..standin_files import entry_script
from .image import LIBRARY, Image

_MODULE = "/usr/lib/python3/dist-packages/fastdeploy/entrypoints/openai/api_server.py"


def images(hardware: str, common: dict[str, str]) -> dict[str, Image]:
    files = {**common, _MODULE: entry_script(LIBRARY, "fastdeploy.api_server")}
    return {"fastdeploy": Image("lab/fastdeploy", "2.1.0-self-built", files, workdir="/workspace")}
