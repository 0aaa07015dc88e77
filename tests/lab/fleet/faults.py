"""Breaking a node, and undoing it from a journal."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from ..standins import hccn_conf
from ..standins.driver import PREFIX, Device, Driver
from .commands import LabError
from .node import Node
from .reboot import no_boot_file
from .weights import MODELS

NETWORK_KINDS = (
    *("link-down", "wrong-device-ip", "no-device-ip", "tls-mismatch"),
    *("link-flap", "weak-optics", "slow-link", "port-blocked", "hccs-fault", "bad-packets"),
)
KINDS = (
    *NETWORK_KINDS,
    *("device-busy", "device-alarm", "alarm-after-boot", "ecc-error", "other-driver", "no-boot", "missing-shard"),
)
OTHER_DRIVER = "25.5.2"
# Kinds that also show in /etc/hccn.conf. A wrong address does not: there the file is what disagrees.
PERSISTED_KINDS = ("no-device-ip", "tls-mismatch")
HIDDEN_SHARDS = "data/.missing-shards"


def inject(node: Node, kind: str, device: str | None) -> None:
    if kind not in KINDS:
        raise LabError(f"there is no fault {kind!r}; choose from {', '.join(KINDS)}")
    if kind == "no-boot":
        no_boot_file(node).touch()
        return
    if not node.host.has_npus:
        raise LabError(f"{node.host.name} has no NPU and no weights")
    root = node.live_root()
    if kind == "missing-shard":
        _hide_shards(root)
        return
    driver = Driver.load(str(root))
    if kind in NETWORK_KINDS and driver.hardware == "310p":
        raise LabError(f"{kind} needs an NPU network, and 310p has none")
    journal = _read_journal(node)
    if kind == "other-driver":
        journal.append({"driver": driver.version})
        _swap_driver(driver, OTHER_DRIVER)
    for target in _select(driver, "0" if device is None else device) if kind != "other-driver" else ():
        broken = _broken_settings(kind, node, target)
        persisted = kind in PERSISTED_KINDS
        journal.append({"id": target.id, "was": {name: getattr(target, name) for name in broken}, "file": persisted})
        _apply(driver, target, broken, persisted)
    _journal_file(node).write_text(json.dumps(journal))
    driver.save()


def heal(node: Node) -> None:
    no_boot_file(node).unlink(missing_ok=True)
    if not node.host.has_npus:
        return
    root = node.editable_root()
    for shard in list((root / HIDDEN_SHARDS).glob("*/*")):
        shard.replace(root / "data" / shard.parent.name / shard.name)
        shard.parent.rmdir()
    if (root / HIDDEN_SHARDS).is_dir():
        (root / HIDDEN_SHARDS).rmdir()
    driver = Driver.load(str(root))
    for entry in reversed(_read_journal(node)):
        if "driver" in entry:
            _swap_driver(driver, entry["driver"])
        else:
            _apply(driver, driver.devices[entry["id"]], entry["was"], entry["file"])
    driver.save()
    _journal_file(node).unlink(missing_ok=True)


def _broken_settings(kind: str, node: Node, device: Device) -> dict[str, object]:
    settings: dict[str, dict[str, object]] = {
        "link-down": {"link_up": False},
        # Off the subnet of its gateway, so that no other device can reach it.
        "wrong-device-ip": {"address": f"198.18.{node.host.number}.{device.id + 1}"},
        "no-device-ip": {"address": "", "netmask": "", "gateway": "", "netdetect": ""},
        "tls-mismatch": {"tls": 1},
        "device-busy": {"foreign_pid": 70000 + device.id},
        "device-alarm": {"health": "Alarm"},
        "alarm-after-boot": {"fails_at_boot": True, "health": device.health},
        "ecc-error": {"double_bit_errors": 2},
        "hccs-fault": {"is_hccs_well": False},
        "link-flap": {"link_flaps": 6},
        "bad-packets": {"bad_packets_a_second": 20},
        "weak-optics": {"rx_power_mw": 0.1012},
        "slow-link": {"link_share": 0.4},
        "port-blocked": {"is_forwarded": False},
    }
    return settings[kind]


def _apply(driver: Driver, device: Device, settings: dict[str, object], persisted: bool) -> None:
    vars(device).update(settings)
    if persisted:
        hccn_conf.persist(device, tuple(settings), driver.root)


def _swap_driver(driver: Driver, version: str) -> None:
    driver.version = version
    Path(f"{driver.root}{PREFIX}/driver/version.info").write_text(f"Version={version}\npackage_version={version}\n")


def _select(driver: Driver, device: str) -> list[Device]:
    chosen = [candidate for candidate in driver.devices if device in ("all", str(candidate.id))]
    if not chosen:
        raise LabError(f"there is no device {device!r}; use 0 to {len(driver.devices) - 1}, or all")
    return chosen


def _hide_shards(root: Path) -> None:
    for model in MODELS.values():
        hidden = root / HIDDEN_SHARDS / Path(model).name
        for shard in list((root / model.lstrip("/")).glob("*-00003-of-*.safetensors")):
            hidden.mkdir(parents=True, exist_ok=True)
            shard.replace(hidden / shard.name)


def _journal_file(node: Node) -> Path:
    return node.disk / "faults.json"


def _read_journal(node: Node) -> list[dict[str, Any]]:
    return list(json.loads(_journal_file(node).read_text())) if _journal_file(node).exists() else []
