from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

import pytest

from .harness import Harness


@pytest.fixture(scope="session")
def shared_directory(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return tmp_path_factory.mktemp("share")


@pytest.fixture(scope="session")
def running_lab(shared_directory: Path) -> Iterator[Harness]:
    harness = Harness(f"selftest-{os.getpid()}")
    harness.up("--nodes", "2", "--share", str(shared_directory))
    yield harness
    harness.call("down")


@pytest.fixture
def lab(running_lab: Harness) -> Iterator[Harness]:
    """Two A2 servers, with no container and no fault."""
    yield running_lab
    running_lab.remove_containers()
    running_lab.call("heal")


@pytest.fixture
def spare_lab() -> Iterator[Harness]:
    """A lab that is not up yet, for tests that need another shape."""
    harness = Harness(f"selftest-spare-{os.getpid()}")
    yield harness
    harness.call("down")


@pytest.fixture
def scratch_home(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    """Keeps the logs of a stand-in that runs inside pytest out of the user's home."""
    monkeypatch.setenv("HOME", str(tmp_path))
