"""The image of SGLang."""

from __future__ import annotations

from .image import Image


def images(hardware: str, common: dict[str, str]) -> dict[str, Image]:
    refusal = "echo 'This image holds no engine stand-in for sglang.' >&2; exit 1"
    return {"sglang": Image("lab/sglang", "no-engine", entrypoint=["/bin/sh", "-c", refusal, "--"])}
