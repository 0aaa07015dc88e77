"""Finds this machine's other Pythons."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

# Of the installation itself, even if the command is a shim or belongs to a virtual environment.
_DESCRIBE = """
import os, sys
print("%d.%d" % sys.version_info[:2], os.path.realpath(sys.executable), os.path.realpath(sys.base_prefix), sep="\\n")
"""


class MissingPython(Exception):
    pass


@dataclass(frozen=True)
class Python:
    executable: Path
    prefix: Path


@cache
def find_python(version):
    """For 3.9: the one that PYTHON_3_9 names, or else python3.9 on PATH, or else pyenv's."""
    setting = f"PYTHON_{version.replace('.', '_')}"
    chosen = os.environ.get(setting)
    for command in [chosen] if chosen else _candidates(version):
        described = _lines(command, "-c", _DESCRIBE)
        if described[:1] == [version]:
            return Python(*map(Path, described[1:]))
    if chosen:
        raise MissingPython(f"{setting} is {chosen}, which is not a working Python {version}.")
    raise MissingPython(
        f"Python {version} is missing. Put python{version} on PATH, run `pyenv install {version}`, or set {setting}."
    )


def _candidates(version):
    command = f"python{version}"
    yield command
    if shutil.which("pyenv"):
        yield from reversed(_lines("pyenv", "whence", "--path", command))


def _lines(*argv):
    """Empty if the command fails, as pyenv's shim does for a version that is not selected."""
    try:
        return subprocess.run(argv, check=True, capture_output=True, text=True).stdout.splitlines()
    except (OSError, subprocess.CalledProcessError):
        return []
