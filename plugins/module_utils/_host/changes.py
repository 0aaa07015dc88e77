"""Collects what a call changes on the host, for Ansible's `changed` and `--diff`."""

from __future__ import annotations


class Changes:
    def __init__(self, check_mode: bool) -> None:
        # In check mode a change is noted, but not made.
        self.check_mode = check_mode
        self.diffs: list[dict[str, str]] = []

    def note(self, text: str) -> None:
        self.diffs.append({"prepared": f"{text}\n"})

    def compare(self, title: str, before: str, after: str) -> None:
        self.diffs.append({"before_header": title, "after_header": title, "before": before, "after": after})
