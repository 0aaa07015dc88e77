"""The stand-ins as files, for installing on nodes and in images."""

from __future__ import annotations

from .layout import LAB_SOURCE


def standin_sources() -> dict[str, str]:
    paths = sorted((LAB_SOURCE / "standins").rglob("*.py"))
    return {str(path.relative_to(LAB_SOURCE)): path.read_text() for path in paths}


def entry_script(library: str, module: str, arguments: str = "") -> str:
    """An executable that calls `main` of a stand-in. Skipping `site` halves its start-up time."""
    return (
        "#!/usr/bin/python3 -IS\n"
        "import sys\n"
        f"sys.path.insert(0, {library!r})\n"
        f"from standins.{module} import main\n"
        f"sys.exit(main({arguments}))\n"
    )
