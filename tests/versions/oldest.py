"""python -m tests.versions.oldest compiles and imports all our code on the oldest Pythons that must run it."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from ..real.environments import CACHE
from .cores import CORES
from .pythons import MissingPython, find_python

ROOT = Path(__file__).parents[2]
OLDEST = CORES[0]
# These run in an engine's container, beside the engine's own packages. So they are compiled, and not imported.
IN_CONTAINERS = (
    "plugin_utils/_engines/mindie/role_keeper.py",
    "plugin_utils/_engines/sglang/with_keys.py",
    "plugin_utils/_engines/sglang/router_key.py",
    "plugin_utils/_engines/vllm/route_guard.py",
    "plugin_utils/_engines/*/dry_run.py",
    "plugin_utils/_checks/ask_parser.py",
)
# Takes `FILE=MODULE` for each file. It names every file that fails, not only the first.
_CHECK = """
import importlib, sys, warnings
failed = False
for path, _, module in (argument.rpartition("=") for argument in sys.argv[1:]):
    try:
        with open(path, "rb") as file, warnings.catch_warnings():
            warnings.simplefilter("error")
            compile(file.read(), path, "exec", dont_inherit=True)
        if module:
            importlib.import_module(module)
    except Exception as error:
        failed = True
        print("%s: on Python %d.%d: %s: %s" % (path, *sys.version_info[:2], type(error).__name__, error))
sys.exit(failed)
"""


def python_of(version):
    """The machine's own, or else conda-forge's."""
    try:
        return find_python(version).executable
    except MissingPython as error:
        prefix = CACHE / f"python-{version}"
        if not (prefix / "bin/python").exists():
            if not shutil.which("micromamba"):
                sys.exit(f"{error} With micromamba on PATH, it is installed for you.")
            create = ["micromamba", "create", "--quiet", "--yes", "--prefix", prefix, "--channel", "conda-forge"]
            subprocess.run([*create, f"python={version}"], check=True)
        return prefix / "bin/python"


def oldest_ansible(python):
    """A directory with the oldest ansible-core, what it depends on, and nothing else."""
    packages = CACHE / f"only-ansible-core-{OLDEST.name}"
    if not (packages / "ready").exists():
        pip = [sys.executable, "-m", "pip", "--python", python, "install", "--quiet", "--no-compile", "--upgrade"]
        subprocess.run([*pip, "--target", packages, OLDEST.requirement], check=True)
        (packages / "ready").touch()
    return packages


def passes(python, modules, search_path):
    """`modules` has by file the name to import it by, or an empty name."""
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, search_path))}
    arguments = [f"{path}={module}" for path, module in sorted(modules.items())]
    argv = [python, "-B", "-S", "-c", _CHECK, *arguments]
    return subprocess.run(argv, env=environment, stdin=subprocess.DEVNULL, check=False).returncode == 0


def plugins(*patterns):
    paths = (path for pattern in patterns for path in ROOT.glob(f"plugins/{pattern}"))
    names = {path: ".".join(path.relative_to(ROOT).with_suffix("").parts) for path in paths}
    return {
        path: f"ansible_collections.npufleet.ascend.{name}".removesuffix(".__init__") for path, name in names.items()
    }


def main():
    controller, host = python_of(OLDEST.controller_python), python_of(OLDEST.host_python)
    ansible, collections, launcher = (
        oldest_ansible(controller),
        ROOT / "playbooks/collections",
        ROOT / "roles/serve/files",
    )
    only_compiled = dict.fromkeys(plugins(*IN_CONTAINERS), "")
    on_the_controller = {**plugins("**/*.py"), **only_compiled}
    on_hosts = {**plugins("modules/*.py", "module_utils/**/*.py"), **only_compiled}
    on_hosts.update({path: path.stem for path in launcher.glob("*.py")})
    with tempfile.TemporaryDirectory() as directory:
        # Of all Ansible, a host has only module_utils.
        Path(directory, "ansible").mkdir()
        Path(directory, "ansible/module_utils").symlink_to(ansible / "ansible/module_utils")
        results = [
            passes(controller, on_the_controller, [ansible, collections]),
            passes(host, on_hosts, [directory, collections, launcher]),
        ]
    print(
        f"Checked {len(on_the_controller)} files on Python {OLDEST.controller_python} with ansible-core {OLDEST.name},"
        f" and {len(on_hosts)} on Python {OLDEST.host_python}."
    )
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
