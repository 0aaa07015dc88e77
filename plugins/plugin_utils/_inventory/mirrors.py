"""Rewrites the start of image references, as ascend_image_mirrors says."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from .._words import shown
from . import values
from .images import registry_of
from .service import Service

# A registry, perhaps with a port, and perhaps with a path.
_START = r"(\[[0-9a-fA-F:]+\]|[A-Za-z0-9][A-Za-z0-9._-]*)(:[0-9]+)?(/[a-z0-9][a-z0-9._-]*)*"


def parse(value: Any) -> dict[str, str]:
    return {_start(original): _start(mirror) for original, mirror in values.mapping(value).items()}


def _start(value: Any) -> str:
    start = re.sub(r"^https?://", "", values.tidy(values.text(value))).rstrip("/")
    if not re.fullmatch(_START, start):
        held = "a login" if "@" in start else shown(start)
        raise values.BadValue(f"holds {held}", "give a registry, with a path if needed, such as quay.io/ascend")
    return start


def mirrored(image: str, mirrors: Mapping[str, str]) -> str:
    """The longest start wins. It must end where a part of the name ends, so quay.io/a does not match quay.io/ascend."""
    in_full = image
    if registry_of(image) == "docker.io" and not image.startswith("docker.io/"):
        in_full = f"docker.io/{image}" if "/" in image else f"docker.io/library/{image}"
    for start in sorted(mirrors, key=len, reverse=True):
        for name in (image, in_full):
            if re.match(rf"{re.escape(start)}(/|$|[:@][^/]*$)", name):
                return mirrors[start] + name[len(start) :]
    return image


def applied(service: Service, mirrors: Mapping[str, str]) -> Service:
    gateway = service.gateway
    return replace(
        service,
        image=mirrored(service.image, mirrors),
        gateway=replace(gateway, image=mirrored(gateway.image, mirrors)) if gateway and gateway.image else gateway,
        parts=tuple(applied(part, mirrors) for part in service.parts),
        overridden={host: applied(own, mirrors) for host, own in service.overridden.items()},
    )
