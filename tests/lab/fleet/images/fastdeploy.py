"""The image of FastDeploy."""

from __future__ import annotations

from .image import Image


def images(hardware: str, common: dict[str, str]) -> dict[str, Image]:
    refusal = "echo 'This image holds no engine stand-in for fastdeploy.' >&2; exit 1"
    return {"fastdeploy": Image("lab/fastdeploy", "no-engine", entrypoint=["/bin/sh", "-c", refusal, "--"])}
