"""The real image registry on the controller's network, and pushing to it."""

from __future__ import annotations

import http.client
import json

from . import controller
from .base_layer import base_layer
from .cgroups import Cgroup
from .commands import LabError, run, spawn, tail, wait_until
from .images.image import Image
from .layers import Layer, digest_of
from .layout import CONTROLLER_ADDRESS, REGISTRY, REGISTRY_PORT, Lab, write_file

MANIFEST_TYPE = "application/vnd.docker.distribution.manifest.v2+json"
CONFIG_TYPE = "application/vnd.docker.container.image.v1+json"
LAYER_TYPE = "application/vnd.docker.image.rootfs.diff.tar.gzip"


def start(lab: Lab) -> None:
    """The caller must be on the controller's network."""
    if _cgroup(lab).processes():
        return
    config, log = lab.state / "registry.yml", lab.state / "registry.log"
    settings = {
        "version": "0.1",
        "log": {"level": "error", "accesslog": {"disabled": True}},
        "storage": {"filesystem": {"rootdirectory": str(lab.state / "registry")}},
        "http": {"addr": REGISTRY, "secret": "lab", "relativeurls": True},
    }
    write_file(config, json.dumps(settings))
    spawn(_cgroup(lab).create().wrap(["docker-registry", "serve", str(config)]), log)
    if not wait_until(lambda: controller.is_listening(CONTROLLER_ADDRESS, REGISTRY_PORT), 30):
        raise LabError(f"the registry did not start:\n{tail(log)}")


def stop(lab: Lab) -> None:
    _cgroup(lab).destroy()


def reference(image: Image) -> str:
    return f"{REGISTRY}/{image.repository}:{image.tag}"


def push(images: list[Image]) -> None:
    base = base_layer()
    architecture = run("dpkg", "--print-architecture").strip()
    repository_of_blob: dict[str, str] = {}
    for image in images:
        _push_image(image, [base, image.layer()], architecture, repository_of_blob)


def _push_image(image: Image, layers: list[Layer], architecture: str, repository_of_blob: dict[str, str]) -> None:
    def upload(media_type: str, blob: bytes) -> dict[str, object]:
        digest = digest_of(blob)
        uploads = f"/v2/{image.repository}/blobs/uploads/"
        if digest in repository_of_blob:
            _request("POST", f"{uploads}?mount={digest}&from={repository_of_blob[digest]}")
        else:
            _request("PUT", f"{_request('POST', uploads)}&digest={digest}", blob)
            repository_of_blob[digest] = image.repository
        return {"mediaType": media_type, "size": len(blob), "digest": digest}

    config = {
        "architecture": architecture,
        "os": "linux",
        "created": "2026-01-01T00:00:00Z",
        "config": image.runtime_settings(),
        "rootfs": {"type": "layers", "diff_ids": [layer.diff_id for layer in layers]},
        "history": [{"created": "2026-01-01T00:00:00Z", "created_by": "lab"} for _ in layers],
    }
    manifest = {
        "schemaVersion": 2,
        "mediaType": MANIFEST_TYPE,
        "config": upload(CONFIG_TYPE, json.dumps(config).encode()),
        "layers": [upload(LAYER_TYPE, layer.compressed) for layer in layers],
    }
    _request("PUT", f"/v2/{image.repository}/manifests/{image.tag}", json.dumps(manifest).encode(), MANIFEST_TYPE)


def _request(method: str, path: str, body: bytes = b"", content_type: str = "application/octet-stream") -> str:
    """Returns the Location of the answer."""
    connection = http.client.HTTPConnection(CONTROLLER_ADDRESS, REGISTRY_PORT, timeout=120)
    try:
        connection.request(method, path, body, {"Content-Type": content_type})
        response = connection.getresponse()
        if response.status >= 300:
            raise LabError(f"the registry refused {method} {path}: {response.read().decode()}")
        return response.getheader("Location", "")
    finally:
        connection.close()


def _cgroup(lab: Lab) -> Cgroup:
    return Cgroup.of(lab).child("registry")
