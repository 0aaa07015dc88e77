"""What a bug report quotes of a host. It is raw text, since the fault may lie in how we read it."""

from __future__ import annotations

import os
import platform
from contextlib import contextmanager, suppress
from typing import Iterator

from .._containers import log_files
from .._containers.member import LocalMember, reference_to
from .._containers.runtime import Runtime, installed_runtimes
from .._facts import Inspection, InspectionOrder
from .._gateway.haproxy import name_of
from .._messages import Logs
from .._npu.driver import device_ids, driver_prefix
from .._npu.hccn import SAVED_FILE, Tool
from .._npu.npu_smi import parse_info
from .._typing import TypedDict
from .commands import run
from .files import read_settings, read_text
from .inspection import inspect

_GATEWAY_LINES = 200


class EvidenceOrder(TypedDict):
    owner: str
    has_devices: bool
    # What a preflight would inspect.
    inspection: InspectionOrder | None


class Evidence(TypedDict):
    """Nothing that identifies the site is masked in it yet."""

    # The host's own name, and those of the hosts that its replicas span.
    name: str
    peers: list[str]
    # Both by title.
    texts: dict[str, str]
    logs: dict[str, Logs]
    inspection: Inspection | None


class _Collector:
    def __init__(self) -> None:
        self.texts: dict[str, str] = {}
        self.logs: dict[str, Logs] = {}
        self.peers: list[str] = []

    def command(self, *argv: str) -> str:
        output = run(argv, timeout=30, merge_streams=True)
        self.texts[f"$ {' '.join(argv)}" + (f" (exit {output.status})" if output.status else "")] = output.text
        return output.text

    def file(self, path: str) -> None:
        self.texts[path] = read_text(path) or "(absent, empty or unreadable)"

    @contextmanager
    def attempt(self, title: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # This may be the very bug, and the rest is still wanted.
            self.texts[f"{title} failed"] = f"{type(error).__name__}: {error}"


def collect_evidence(order: EvidenceOrder) -> Evidence:
    found, inspection = _Collector(), None
    found.texts["system"] = (
        f"kernel version: {platform.release()}\nmachine: {platform.machine()}\n"
        f"python version: {platform.python_version()}\nuid: {os.geteuid()}"
    )
    found.file("/etc/os-release")
    if order["has_devices"]:
        with found.attempt("reading the devices"):
            _devices(found)
    for name in installed_runtimes():
        found.command(name, "version")
        with found.attempt(f"reading the containers of {name}"):
            _containers(found, Runtime(name), order["owner"])
    if order["inspection"]:
        with found.attempt("the inspection"):
            inspection = inspect({**order["inspection"], "tls": _with_saved_switch(order["inspection"]["tls"])})
    name = platform.node()
    return {"name": name, "peers": found.peers, "texts": found.texts, "logs": found.logs, "inspection": inspection}


def _devices(found: _Collector) -> None:
    prefix = driver_prefix()
    for path in ("/etc/ascend_install.info", f"{prefix}/driver/version.info", f"{prefix}/firmware/version.info"):
        found.file(path)
    found.file(SAVED_FILE)
    nodes = sorted(name for name in os.listdir("/dev") if name.startswith(("davinci", "devmm_svm", "hisi_hdc")))
    found.texts["/dev"] = " ".join(nodes)
    table = found.command("npu-smi", "info")
    found.command("npu-smi", "info", "-m")
    found.command("npu-smi", "info", "-l")
    with suppress(ValueError):  # The table itself shows what is wrong with it.
        for device in parse_info(table)["devices"]:
            card = ("-i", str(device["card"]))
            found.command("npu-smi", "info", "-t", "board", *card)
            for subject in ("health", "spod-info"):
                found.command("npu-smi", "info", "-t", subject, *card, "-c", str(device["chip"]))
    tool, ids = Tool(prefix).program, device_ids()
    for number in ids:
        for subject in ("-ip", "-link", "-gateway", "-netdetect", "-net_health"):
            found.command(tool, "-i", str(number), subject, "-g")
    for number in _with_saved_switch(ids):
        # The lines after the first name the certificates' issuers.
        answer = run([tool, "-i", str(number), "-tls", "-g"], timeout=30).text
        found.texts[f"$ {tool} -i {number} -tls -g | head -1"] = answer.partition("\n")[0]


def _with_saved_switch(devices: list[int]) -> list[int]:
    """Asking any other device for its TLS switch would write it to the file."""
    saved = read_settings(SAVED_FILE)
    return [device for device in devices if f"tls_enable_{device}" in saved]


def _containers(found: _Collector, runtime: Runtime, owner: str) -> None:
    for container in runtime.containers():
        identity, state = container["identity"], "running" if container["running"] else "not running"
        title = f"{container['name']} ({state}, {container['restarts']} restarts)"
        with found.attempt(f"reading the log of {title}"):
            if container["name"].startswith(name_of(owner, "")):
                found.texts[f"log of {title}"] = runtime.log(container["name"], _GATEWAY_LINES, times=True)
            elif identity and identity["owner"] == owner:
                found.peers += identity["members"]
                found.logs[title] = log_files.collect(LocalMember(reference_to(identity, runtime.name)))
