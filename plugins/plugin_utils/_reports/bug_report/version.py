"""The version of this collection."""

from __future__ import annotations

import re
from pathlib import Path

from ....module_utils._host.files import read_text


def collection_version() -> str:
    """A clone has it in galaxy.yml, and an installed collection in MANIFEST.json."""
    root = Path(__file__).parents[4]
    found = re.search(
        r'^\s*"?version"?: "?([\w.+-]+)',
        read_text(root / "galaxy.yml") + read_text(root / "MANIFEST.json"),
        re.MULTILINE,
    )
    return found[1] if found else "unknown"
