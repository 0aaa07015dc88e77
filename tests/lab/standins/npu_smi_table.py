"""The two tables of `npu-smi info`."""

from __future__ import annotations

from .driver import Device, Driver
from .occupancy import Occupancy

CHIP_NAME = {"a2": "910B3", "a3": "Ascend910", "310p": "310P3", "950": "Ascend950DT"}
FOREIGN_PERCENT = 85


def processes(device: Device) -> list[tuple[int, int]]:
    """Process id and percent of memory."""
    return [(device.foreign_pid, FOREIGN_PERCENT)] if device.foreign_pid else Occupancy(device.id).users()


def process_memory_mb(driver: Driver, device: Device, percent: int) -> int:
    return (driver.memory_mb(device) - _idle_mb(driver, device)) * percent // 100


def used_memory_mb(driver: Driver, device: Device) -> int:
    return _idle_mb(driver, device) + sum(process_memory_mb(driver, device, share) for _, share in processes(device))


def bus_id(driver: Driver, device: Device) -> str:
    return f"0000:{6 + device.id // 2 if driver.hardware == '310p' else 0x81 + 2 * device.id:02X}:00.0"


def _idle_mb(driver: Driver, device: Device) -> int:
    return (1400 if driver.hardware == "310p" else 3380) + 3 * device.id


class Table:
    def __init__(self, driver: Driver) -> None:
        self.driver = driver
        self.devices = driver.mapped_devices()
        self.is_duo = driver.hardware == "310p"
        self.widths = (31, 17, 54) if self.is_duo else (27, 15, 52)
        self.inner_width = sum(self.widths) + 2

    def render(self) -> str:
        return "\n".join([*self._header(), *self._device_rows(), *self._process_rows()])

    def _header(self) -> list[str]:
        if self.is_duo:
            first = ("NPU     Name", "Health", "Power(W)     Temp(C)           Hugepages-Usage(page)")
            second = ("Chip    Device", "Bus-Id", "AICore(%)    Memory-Usage(MB)")
        else:
            first = ("NPU   Name", "Health", "Power(W)    Temp(C)           Hugepages-Usage(page)")
            chip = "Chip  Phy-ID" if self.driver.hardware == "a3" else "Chip"
            second = (chip, "Bus-Id", "AICore(%)   Memory-Usage(MB)  HBM-Usage(MB)")
        title = f"npu-smi {self.driver.version}".ljust(49 if self.is_duo else 33) + f"Version: {self.driver.version}"
        rows = [self._row(*first), self._row(*second)]
        return [self._plain_rule(), self._wide_row(title), self._rule("-"), *rows, self._rule("=")]

    def _device_rows(self) -> list[str]:
        rows = []
        cards = [self.driver.card_and_chip(device)[0] for device in self.devices]
        for logical_id, device in enumerate(self.devices):
            rows += self._device(logical_id, device)
            if cards[logical_id] not in cards[logical_id + 1 :]:
                rows.append(self._rule("="))
            else:
                rows.append(self._rule("-") if self.is_duo else self._plain_rule())
        return rows

    def _device(self, logical_id: int, device: Device) -> list[str]:
        card, chip = self.driver.card_and_chip(device)
        name, bus = CHIP_NAME[self.driver.hardware], bus_id(self.driver, device)
        memory = f"{used_memory_mb(self.driver, device):<5}/ {self.driver.memory_mb(device)}"
        temperature = 36 + device.id % 5
        if self.is_duo:
            return [
                self._row(f"{card:<8}{name}", device.health, f"{'NA':<13}{temperature:<18}0     / 0"),
                self._row(f"{chip:<8}{logical_id}", bus, f"{0:<13}{memory}"),
            ]
        power = "-" if chip else f"{91.5 + device.id:.1f}"
        physical_id = device.id if self.driver.hardware == "a3" else ""
        return [
            self._row(f"{card:<6}{name}", device.health, f"{power:<12}{temperature:<18}0    / 0"),
            self._row(f"{chip:<6}{physical_id}", bus, f"{0:<12}{'0    / 0':<18}{memory}"),
        ]

    def _process_rows(self) -> list[str]:
        rows_of_card: dict[int, list[str]] = {}
        for device in self.devices:
            card, chip = self.driver.card_and_chip(device)
            rows_of_card.setdefault(card, []).extend(
                self._row(
                    f"{card:<8}{chip}", str(pid), f"{'python3':<25}| {process_memory_mb(self.driver, device, share)}"
                )
                for pid, share in processes(device)
                if pid
            )
        heading = self._row("NPU     Chip", "Process id", f"{'Process name':<25}| Process memory(MB)")
        rows = [self._rule("-"), heading, self._rule("=")]
        for card, listed in rows_of_card.items():
            rows += [*(listed or [self._wide_row(f"No running processes found in NPU {card}")]), self._rule("=")]
        return rows

    def _row(self, *cells: str) -> str:
        return "|" + "|".join(f" {cell}".ljust(width) for cell, width in zip(cells, self.widths)) + "|"

    def _wide_row(self, text: str) -> str:
        return "|" + f" {text}".ljust(self.inner_width) + "|"

    def _rule(self, stroke: str) -> str:
        return "+" + "+".join(stroke * width for width in self.widths) + "+"

    def _plain_rule(self) -> str:
        return "+" + "-" * self.inner_width + "+"
