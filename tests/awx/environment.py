"""What AWX's stock execution environment holds, and the awx.awx collection. Built on first use, and cached."""

import sys
import tempfile
import zipfile
from pathlib import Path

from ..real.environments import _cached, _create_environment, _install, _python_version, _run

REQUIREMENTS = Path(__file__).with_name("requirements.txt")
# The collection is on no package index, but this release of the community package bundles it.
BUNDLE = "ansible==12.3.0"


def stock_programs():
    """The directory of ansible-core 2.15's programs, beside ansible-runner and ansible-builder and without netaddr."""

    def build(environment):
        _create_environment(environment)
        _install(environment, "--requirement", REQUIREMENTS)

    return _cached("awx", _python_version() + REQUIREMENTS.read_text(), build) / "bin"


def awx_collection():
    """A collections path that holds awx.awx and nothing else."""

    def build(directory):
        with tempfile.TemporaryDirectory() as scratch:
            _run(sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest", scratch, BUNDLE)
            with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
                wheel.extractall(directory, [n for n in wheel.namelist() if n.startswith("ansible_collections/awx/")])

    return _cached("awx-collection", BUNDLE, build)
