import shutil
import sys
import tarfile

import yaml

from ..driving import execute
from ..planning import ROOT

SHIPPED = (
    "docs",
    "inventories",
    "meta",
    "playbooks",
    "plugins",
    "recipes",
    "roles",
    "schemas",
    "starter",
    "changelogs",
    "CHANGELOG.rst",
    "CONTRIBUTING.md",
    "LICENSE",
    "README.md",
    "README.zh-CN.md",
)


def test_the_tarball_holds_the_product_and_nothing_else(tmp_path):
    tree = tmp_path / "tree"
    ignored = (ROOT / ".gitignore").read_text().replace("/", "").split()
    shutil.copytree(ROOT, tree, symlinks=True, ignore=shutil.ignore_patterns(".git", *ignored))
    files = {path.relative_to(tree) for path in tree.rglob("*") if path.is_file()}
    product = {str(path) for path in files if path.parts[0] in SHIPPED and path.parts[1:2] != ("collections",)}
    # All that a run or a tool may leave in a checkout.
    for litter in (*ignored, "plugins/modules/__pycache__"):
        (tree / litter).mkdir()
        (tree / litter / "left").touch()
    (tree / "changelogs/.plugin-cache.yaml").touch()

    execute("ansible-galaxy", "collection", "build", "--output-path", tmp_path, cwd=tree).succeeded()
    with tarfile.open(next(tmp_path.glob("*.tar.gz"))) as tarball:
        assert {member.name for member in tarball if not member.isdir()} == {*product, "FILES.json", "MANIFEST.json"}


def test_the_execution_environment_gets_all_that_the_playbooks_need():
    copied = yaml.safe_load((ROOT / "execution-environment.yml").read_text())["additional_build_files"]
    needed = {
        *ROOT.glob("playbooks/*"),
        *(ROOT / name for name in ("galaxy.yml", "meta", "plugins", "recipes", "roles")),
    }
    missing = needed - {path for entry in copied for path in ROOT.glob(entry["src"])}
    assert {path.name for path in missing if not path.name.startswith((".", "ascend-"))} == {"collections"}


def test_galaxy_imports_the_tarball(tmp_path):
    execute("ansible-galaxy", "collection", "build", "--output-path", tmp_path).succeeded()
    # `make lint` runs ansible-lint.
    (tmp_path / "importer.cfg").write_text("[galaxy-importer]\nRUN_ANSIBLE_LINT = False\n")
    command = (sys.executable, "-m", "galaxy_importer.main", next(tmp_path.glob("*.tar.gz")))
    text = execute(*command, cwd=tmp_path, GALAXY_IMPORTER_CONFIG=str(tmp_path / "importer.cfg")).succeeded().text
    assert "completed successfully" in text and "WARNING" not in text and "ERROR" not in text, text
