"""The MindIE stand-in refuses the certificates, clients and adapters that MindIE refuses."""

from __future__ import annotations

import json
import shutil
import socket
import ssl
from dataclasses import replace
from http.client import HTTPSConnection
from pathlib import Path
from typing import Any

import pytest

from ..standins.channel import Channel
from ..standins.failure import StartFailure
from ..standins.http_server import serve_in_background
from ..standins.mindie import motor, tls
from ..standins.mindie.api import Api
from ..standins.mindie.config import Config
from ..standins.mindie.install import WHEEL, Layout
from ..standins.mindie.lora import Adapters
from ..standins.mindie.schema import TLS_PLANES
from .mindie_certificates import issue, revoke
from .mindie_inputs import spoil, valid_config

pytestmark = pytest.mark.usefixtures("scratch_home")


@pytest.fixture(scope="module")
def issued(tmp_path_factory: pytest.TempPathFactory) -> Path:
    directory = tmp_path_factory.mktemp("certificates")
    for name in ("ca", "client", "revoked", "curve"):
        issue(directory, name, key="ec -pkeyopt ec_paramgen_curve:P-256")
    issue(directory, "server", "127.0.0.1")
    issue(directory, "weak", key="rsa:2048")
    issue(directory, "expired", key="rsa:2048", days=-1)
    revoke(directory, "revoked")
    return directory


@pytest.fixture
def layout(issued: Path, tmp_path: Path) -> Layout:
    directory = shutil.copytree(issued, tmp_path / "home/tls")
    for path in directory.iterdir():
        path.chmod(0o400)
    shutil.copy(directory / "server.key", directory / "open.key")
    (directory / "open.key").chmod(0o644)
    (directory / "link.key").symlink_to("server.key")
    (directory / "outside").symlink_to(issued)
    return replace(WHEEL, home=str(directory.parent))


def secured(**changes: object) -> Config:
    config = valid_config(multi_node=True)
    server, backend = config["ServerConfig"], config["BackendConfig"]
    server.update(httpsEnabled=True, tlsCaPath="tls/")
    backend.update(interNodeTLSEnabled=True, interNodeTlsCaPath="tls/", interNodeTlsCaFiles=["ca.pem"])
    own = {"Cert": "tls/server.pem", "Pk": "tls/server.key", "CaFile": ["ca.pem"], "CrlPath": "", "CrlFiles": []}
    for section, planes in ((server, TLS_PLANES), (backend, ["interNodeTls"])):
        section.update({f"{plane}{key}": value for plane in planes for key, value in own.items()}, **changes)
    return Config(config, 3)


def listening(plane: tls.Plane | None, routes: Any) -> int:
    listener = socket.create_server(("127.0.0.1", 0))
    port = int(listener.getsockname()[1])
    serve_in_background(plane.guard(listener) if plane else listener, routes)
    return port


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"tlsPk": "tls/open.key"}, "no greater than 640"),
        ({"tlsPk": "tls/link.key"}, "is a link"),
        ({"tlsPk": "tls/outside/server.key"}, "out of the install directory"),
        ({"tlsPk": "tls/weak.key"}, "private key"),
        ({"tlsCaPath": "tls"}, "tlsca.pem"),
        ({"tlsCaFile": []}, "1 to 3"),
        ({"metricsTlsCert": "tls/absent.pem"}, "absent.pem"),
        ({"managementTlsCrlPath": "tls/", "managementTlsCrlFiles": ["server_crl.pem"]}, "server_crl.pem"),
        ({"tlsCert": "tls/weak.pem", "tlsPk": "tls/weak.key"}, "3072"),
        ({"tlsCert": "tls/curve.pem", "tlsPk": "tls/curve.key"}, "3072"),
        ({"tlsCert": "tls/expired.pem", "tlsPk": "tls/expired.key"}, "has expired"),
        ({"interNodeTlsCrlPath": "tls/"}, "not a regular file"),
    ],
)
def test_bad_certificate_files_are_refused(layout: Layout, changes: dict[str, object], complaint: str) -> None:
    with pytest.raises(StartFailure, match=complaint):
        tls.http_planes(secured(**changes), layout)
        tls.between_nodes(secured(**changes), layout)


def test_only_a_known_client_with_the_newest_protocol_is_served(layout: Layout, issued: Path) -> None:
    plane = tls.http_planes(secured(tlsCrlPath="tls/", tlsCrlFiles=["crl.pem"]), layout)[0]
    port = listening(plane, {"GET /": lambda request: request.reply(200)})

    def status(name: str | None, newest: ssl.TLSVersion = ssl.TLSVersion.TLSv1_3) -> int | None:
        context = ssl.create_default_context(cafile=issued / "ca.pem")
        context.maximum_version = newest
        if name:
            context.load_cert_chain(issued / f"{name}.pem", issued / f"{name}.key")
        connection = HTTPSConnection("127.0.0.1", port, context=context, timeout=10)
        try:
            connection.request("GET", "/")
            return connection.getresponse().status
        except OSError:
            return None
        finally:
            connection.close()

    assert status("client") == 200
    assert [status(None), status("revoked"), status("client", ssl.TLSVersion.TLSv1_2)] == [None] * 3


def test_the_master_must_be_named_by_its_certificate(layout: Layout) -> None:
    plane = tls.between_nodes(secured(), layout)
    assert plane
    place = "127.0.0.1", listening(plane, {})
    plane.introduce(Channel(socket.create_connection(place)), "127.0.0.1").close()
    with pytest.raises(StartFailure, match="IP address mismatch"):
        plane.introduce(Channel(socket.create_connection(place)), "192.0.2.11")


def adapters(directory: Path, **deploy: object) -> Adapters:
    for name, rank in (("a", 8), ("b", 8), ("wide", 64)):
        (directory / name).mkdir(0o750, exist_ok=True)
        (directory / name / "adapter_model.safetensors").touch()
        (directory / name / "adapter_config.json").touch(0o640)
        (directory / name / "adapter_config.json").write_text(json.dumps({"r": rank}))
    content = valid_config()
    for key, value in deploy.items():
        spoil(content, f"BackendConfig.ModelDeployConfig.{key}", value)
    config = Config(content, 3)
    return Adapters(config, Api(config))


def test_most_lora_failures_are_answered_with_200(tmp_path: Path) -> None:
    port = listening(None, adapters(tmp_path, maxLoras=1, maxLoraRank=16).routes())
    for verb, name, status, text in (
        ("load", "absent", 200, "No adapter found"),
        ("load", "wide", 200, "greater than max_lora_rank"),
        ("load", "a.1", 503, "invalid lora name"),
        ("load", "a", 200, "Success"),
        ("load", "a", 200, "already been added"),
        ("load", "b", 200, "exceeds 'max_loras'"),
        ("unload", "a", 200, "Success"),
        ("unload", "a", 200, "cannot be found"),
    ):
        body = json.dumps({"lora_name": name, "lora_path": f"{tmp_path}/{name}"}).encode()
        with motor.call("127.0.0.1", port, f"/v1/{verb}_lora_adapter", body, {}, 10) as response:
            assert response.status == status and text in response.read().decode()


def test_adapters_of_the_start_must_exist_and_leave_no_room_unasked(tmp_path: Path) -> None:
    module = {"name": "a", "path": f"{tmp_path}/a", "baseModelName": "model"}
    assert "exceeds 'max_loras'" in adapters(tmp_path, LoraModules=[module]).load("b", f"{tmp_path}/b")
    with pytest.raises(StartFailure, match="No adapter found"):
        adapters(tmp_path, LoraModules=[{**module, "path": f"{tmp_path}/absent"}])
