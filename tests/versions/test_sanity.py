"""Ansible's own checks, on the collection as users install it."""

import os
import re
import shutil

import pytest

from ..driving import execute
from ..lab.fleet.packages import install_missing
from ..planning import ROOT
from .cores import NEWEST, installed, programs_of
from .pythons import find_python

# Only ansible-core 2.15 has these. They ask for what Python 2 needs.
FOR_PYTHON_2 = {"future-import-boilerplate", "metaclass-boilerplate"}


@pytest.fixture(scope="session")
def collection(tmp_path_factory):
    directory = tmp_path_factory.mktemp("collections")
    execute("ansible-galaxy", "collection", "build", "--output-path", directory).succeeded()
    tarball = next(directory.glob("*.tar.gz"))
    execute("ansible-galaxy", "collection", "install", tarball, ANSIBLE_COLLECTIONS_PATH=str(directory)).succeeded()
    return directory / "ansible_collections/npufleet/ascend"


def first_on_path(programs):
    return {"PATH": f"{programs}:{os.environ['PATH']}"}


def packages_of(core):
    return programs_of(core).parent / f"lib/python{core.controller_python}/site-packages"


def test_the_sanity_checks_that_run_offline(core, collection):
    install_missing({"shellcheck": "shellcheck"})
    options = {"cwd": collection, **first_on_path(programs_of(core))}
    version = re.search(r"version (\d+\.\d+)", execute("ansible-test", "--version", **options).succeeded().text)[1]
    (collection / "tests/sanity").mkdir(parents=True, exist_ok=True)
    shutil.copy(ROOT / "tests/sanity/ignore.txt", collection / f"tests/sanity/ignore-{version}.txt")
    shutil.copy(ROOT / "tests/sanity/shellcheckrc", collection / ".shellcheckrc")

    listed = execute("ansible-test", "sanity", "--list-tests", **options).succeeded().text.splitlines()
    # A check that has requirements first fetches pip from Ansible's own file server.
    requirements = packages_of(core).glob("ansible_test/_data/requirements/sanity.*.txt")
    skipped = {path.name.split(".")[1] for path in requirements} | FOR_PYTHON_2
    chosen = [name for name in listed if " " not in name and name not in skipped]
    assert {"compile", "shellcheck", "action-plugin-docs"} <= set(chosen)
    arguments = ("--local", "--python", core.controller_python, *(f"--test={name}" for name in chosen))
    execute("ansible-test", "sanity", *arguments, **options).succeeded()


def test_the_oldest_python_imports_all_that_runs_on_hosts(core, collection, tmp_path):
    """In place of the sanity check `import`: only module_utils and the standard library are in sight."""
    (tmp_path / "ansible").mkdir()
    (tmp_path / "ansible/__init__.py").touch()
    (tmp_path / "ansible/module_utils").symlink_to(packages_of(core) / "ansible/module_utils")
    modules = [
        ".".join(path.relative_to(collection.parents[2]).with_suffix("").parts)
        for kind in ("modules", "module_utils")
        for path in collection.glob(f"plugins/{kind}/**/*.py")
    ]
    launcher = collection / "roles/serve/files"
    script = f"import {', '.join([*modules, *(path.stem for path in launcher.glob('*.py'))])}"
    path = f"{tmp_path}:{collection.parents[2]}:{launcher}"
    python = find_python(core.host_python).executable
    execute(python, "-B", "-S", "-c", script, cwd=tmp_path, PYTHONPATH=path).succeeded()


def test_antsibull_accepts_the_documentation(collection):
    programs = installed("antsibull-docs", NEWEST.controller_python, "antsibull-docs", NEWEST.requirement)
    checks = ("--plugin-docs", "--validate-collection-refs=all", "--disallow-unknown-collection-refs")
    execute("antsibull-docs", "lint-collection-docs", *checks, collection, **first_on_path(programs)).succeeded()
