"""Reads where images come from: registries with their logins, and archives on the controller."""

from __future__ import annotations

import json
import os
import re
import tarfile
from typing import Any, TypedDict

from ...module_utils._containers.builds import content_of
from ...module_utils._findings import Findings
from . import values
from .fields import read_fields
from .values import RawMapping

_HUB = "docker.io"
# How the files of gzip, bzip2, xz and zstd begin.
_COMPRESSED = (b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd")


def read_registries(raw: RawMapping, findings: Findings) -> dict[str, tuple[str, str]]:
    logins = {}
    for spelling, login in raw.items():
        within = f"ascend_registries.{spelling.rpartition('@')[2]}"
        given = read_fields(login, {"username": values.label, "password": values.literal}, findings, within)
        given.require(("username", "password"), "give both username and password", findings, within)
        host = re.sub(r"^https?://", "", values.tidy(spelling).lower()).partition("/")[0]
        registry = registry_of(f"{host}/")
        # Docker takes a name without a dot or a port for an account on its own hub, which must not get this password.
        if "@" in host or (registry == _HUB and not f".{host}".endswith(f".{_HUB}")):
            fix = "name it as images do, with a dot or a port: registry.example.com, harbor:443 or docker.io"
            findings.refuse("value.invalid", f"{within} is not the name of a registry", fix)
        elif registry in logins:
            findings.refuse("key.duplicate", f"{within} is given twice, in different spellings", "keep one")
        elif len(given) == 2:
            logins[registry] = given["username"], given["password"]
    return logins


def registry_of(reference: str) -> str:
    first, slash, __ = reference.partition("/")
    is_host = slash and (first == "localhost" or re.search(r"[.:]", first))
    return first.lower() if is_host and not first.endswith(f".{_HUB}") else _HUB


def _full_name(reference: str) -> str:
    """Returns one spelling for the names that Docker and Podman give the same image, always with a tag."""
    name = re.sub(rf"^(localhost/|({re.escape(_HUB)}/)?(library/)?)", "", reference)
    return name if ":" in name.rpartition("/")[2] else f"{name}:latest"


class Archive(TypedDict):
    """A file written by `docker save`."""

    path: str
    bytes: int
    # By tag, the image's id. None for a compressed file, which would have to be read to its end.
    ids: dict[str, str] | None
    # By id, the image's `content_of`.
    contents: dict[str, str]
    problem: str | None


def describe_archive(path: str) -> Archive:
    found: Archive = {"path": os.path.abspath(path), "bytes": 0, "ids": None, "contents": {}, "problem": None}
    try:
        if not os.path.isfile(path):
            return {**found, "problem": "is not a file on the controller"}
        found["bytes"] = os.path.getsize(path)
        with open(path, "rb") as file:
            if not file.read(8).startswith(_COMPRESSED):
                found["ids"], found["contents"] = _images_in(path)
    except OSError as error:
        found["problem"] = f"cannot be read: {error.strerror}"
    except (tarfile.TarError, ValueError, LookupError, TypeError, AttributeError):
        found["problem"] = "is not a whole file of `docker save`"
    return found


def _images_in(path: str) -> tuple[dict[str, str] | None, dict[str, str]]:
    with tarfile.open(path, "r:") as archive:
        members = {os.path.normpath(member.name): member for member in archive}
        if "manifest.json" not in members and "oci-layout" in members:
            return None, {}

        def read(name: str) -> Any:
            return json.load(archive.extractfile(members[os.path.normpath(name)]))  # type: ignore[arg-type]

        ids, contents = {}, {}
        for image in read("manifest.json"):
            image_id = os.path.basename(image["Config"]).removesuffix(".json").rpartition(":")[2]
            config = read(image["Config"])
            ids.update(dict.fromkeys(map(_full_name, image["RepoTags"] or ()), image_id))
            contents[image_id] = content_of(config["rootfs"]["diff_ids"], config.get("config") or {})
    return ids, contents


def lacks(archive: Archive, reference: str) -> bool:
    """Whether the archive is known not to hold the image."""
    return archive["ids"] is not None and _full_name(reference) not in archive["ids"]


def holds(archive: Archive, reference: str, image_id: str, content: str | None) -> bool:
    """Whether the image that a host has under this name is the archive's."""
    own = (archive["ids"] or {}).get(_full_name(reference))
    return own is not None and (own == image_id or archive["contents"][own] == content)
