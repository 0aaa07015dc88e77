"""The import rules of docs/architecture.md, read from the source. Each is also shown to catch a breach."""

import ast
import importlib.util
import re
import sys
import sysconfig
from collections import Counter
from functools import cache
from pathlib import Path, PurePosixPath

import pytest

from ..planning import ROOT

CONTROLLER, HOSTS, LAUNCHER = "plugins.plugin_utils", "plugins.module_utils", "roles.serve.files"
ENGINES = f"{CONTROLLER}._engines"
ENGINE_NAMES = sorted(path.parent.name for path in ROOT.glob("plugins/plugin_utils/_engines/*/__init__.py"))
PLUGINS = ("plugins.action", "plugins.filter", "plugins.lookup", "plugins.modules")
# Each may import those before it. The files directly in plugin_utils come before all, unless they are named here.
LAYERS = (
    *("_inventory", "_planner", "_engines", "_filters", "_state", "_weights", "_checks", "_gateway", "_rollout"),
    *("_reconciler", "_reports", "_bringup", "_importing", "_jobs", "_ansible"),
)
# Parts of an engine that run in its container.
CONTAINER_SCRIPTS = (
    *(f"{ENGINES}.mindie.role_keeper", f"{ENGINES}.sglang.with_keys", f"{CONTROLLER}._checks.ask_parser"),
    *(f"{ENGINES}.sglang.router_key", f"{ENGINES}.vllm.route_guard"),
    *(f"{ENGINES}.{engine}.dry_run" for engine in ("mindie", "sglang", "vllm")),
)
# Not the engine: an API's dialect in MindIE.
VENDORS_WORDS = ((f"{ENGINES}.mindie.options", "vllm"),)
# What ansible-core itself depends on, and so every controller has.
WITH_ANSIBLE_CORE = ("cryptography", "jinja2", "packaging", "yaml")
NEWER_THAN_3_7 = (
    *("graphlib", "tomllib", "zoneinfo", "importlib.metadata", "functools.cache", "functools.cached_property"),
    *("itertools.pairwise", "math.prod", "math.isqrt", "shlex.join", "socket.create_server", "datetime.UTC"),
    *("typing.Annotated", "typing.Final", "typing.Literal", "typing.Protocol", "typing.Self", "typing.TypedDict"),
)
METHODS_NEWER_THAN_3_7 = ("removeprefix", "removesuffix", "is_relative_to", "with_stem", "bit_count")
MOST_STATEMENTS = {"plugins.action": 15, "plugins.filter": 25, "plugins.lookup": 25, "plugins.modules": 25}


@cache
def sources():
    paths = (*ROOT.glob("plugins/**/*.py"), *ROOT.glob("roles/serve/files/*.py"))
    return [Source(path.relative_to(ROOT), path.read_text(encoding="utf-8")) for path in sorted(paths)]


class Source:
    def __init__(self, path, text):
        path = PurePosixPath(path)
        self.name = ".".join(path.with_suffix("").parts).removesuffix(".__init__")
        self.text, self.nodes = text, list(ast.walk(ast.parse(text)))
        # Dotted names in full: a module, or a name in one.
        self.imports = [name for node in self.nodes for name in _imported(node, ".".join(path.parent.parts))]

    @property
    def runs_on_hosts(self):
        return within(self.name, HOSTS, LAUNCHER, "plugins.modules", *CONTAINER_SCRIPTS)

    def attributes(self):
        """Each `a.b` as ("a", "b"). The first is empty unless it is a plain name."""
        return [(getattr(node.value, "id", ""), node.attr) for node in self.nodes if isinstance(node, ast.Attribute)]


def _imported(node, package):
    if isinstance(node, ast.Import):
        names = [alias.name for alias in node.names]
    elif isinstance(node, ast.ImportFrom):
        module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
        names = [f"{module}.{alias.name}" for alias in node.names]
    else:
        return []
    return [name.removeprefix("ansible_collections.npufleet.ascend.") for name in names]


def within(name, *packages):
    return any(f"{name}.".startswith(f"{package}.") for package in packages)


@cache
def is_ours(module):
    path = ROOT.joinpath(*module.split("."))
    return path.is_dir() or path.with_suffix(".py").is_file()


@cache
def is_standard(name):
    top, library = name.partition(".")[0], Path(sysconfig.get_path("stdlib"))
    is_file = (library / top).is_dir() or any(library.glob(f"{top}.py")) or any(library.glob(f"lib-dynload/{top}.*"))
    return top in sys.builtin_module_names or is_file


def engine_of(name):
    return next((engine for engine in ENGINE_NAMES if within(name, f"{ENGINES}.{engine}")), None)


def layer_of(name):
    part = name.split(".")[2]
    return LAYERS.index(part) if part in LAYERS else -1


def imports_only_what_its_place_allows(source):
    if within(source.name, *CONTAINER_SCRIPTS):
        allowed = ()
    elif within(source.name, LAUNCHER):
        allowed = [path.stem for path in ROOT.glob("roles/serve/files/*.py")]
    elif within(source.name, HOSTS):
        allowed = (HOSTS,)
    elif within(source.name, "plugins.modules"):
        allowed = (HOSTS, "ansible.module_utils")
    elif within(source.name, f"{CONTROLLER}._ansible"):
        allowed = (HOSTS, CONTROLLER, "ansible")
    elif within(source.name, f"{CONTROLLER}._inventory.device_pool"):
        allowed = (HOSTS, CONTROLLER, "netaddr")
    elif within(source.name, CONTROLLER):
        allowed = (HOSTS, CONTROLLER, *WITH_ANSIBLE_CORE)
    else:
        allowed = (HOSTS, CONTROLLER, "ansible", source.name.rpartition(".")[0])
    return [name for name in source.imports if not is_standard(name) and not within(name, *allowed)]


def suits_python_3_7_if_on_hosts(source):
    if not source.runs_on_hosts:
        return []
    try:
        ast.parse(source.text, feature_version=(3, 7))
    except SyntaxError as error:
        return [error.msg]
    guarded = (node for node in source.nodes if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING")
    not_on_3_7 = {name for guard in guarded for node in guard.body for name in _imported(node, "plugins.module_utils")}
    used = [*(name for name in source.imports if name not in not_on_3_7), *map(".".join, source.attributes())]
    return [name for name in used if within(name, *NEWER_THAN_3_7) or name.split(".")[-1] in METHODS_NEWER_THAN_3_7]


def is_thin_if_a_plugin(source):
    statements = sum(isinstance(n, ast.stmt) and not isinstance(n, (ast.Import, ast.ImportFrom)) for n in source.nodes)
    most = MOST_STATEMENTS.get(source.name.rpartition(".")[0], statements)
    return [f"{statements} statements"] if statements > most else []


def names_no_other_engine(source):
    """Prose may name one; an identifier, or a text of one word that code could compare with, may not."""
    if source.name == ENGINES:
        return []
    others = re.compile("|".join(name for name in ENGINE_NAMES if name != engine_of(source.name)), re.IGNORECASE)
    nodes = source.nodes if others.search(source.text) else ()
    texts = (getattr(node, field, None) for node in nodes for field in ("id", "attr", "name", "arg", "value"))
    words = (text for text in texts if isinstance(text, str) and re.fullmatch(r"\S+", text))
    return [word for word in words if others.search(word) and (source.name, word) not in VENDORS_WORDS]


def imports_no_other_engine(source):
    return [name for name in source.imports if engine_of(name) not in (None, engine_of(source.name))]


def uses_no_private_name_of_another_file(source):
    ours = [name for name in source.imports if within(name, "plugins") or is_ours(f"{LAUNCHER}.{name.split('.')[0]}")]
    modules = {name.rpartition(".")[2] for name in ours if is_ours(name) or "." not in name}
    used = [
        *(name for name in ours if not is_ours(name)),
        *(f"{a}.{b}" for a, b in source.attributes() if a in modules),
    ]
    return [name for name in used if re.search(r"\._[^_.][^.]*$", name)]


def imports_only_earlier_layers(source):
    if not within(source.name, CONTROLLER):
        return []
    return [name for name in source.imports if within(name, CONTROLLER) and layer_of(name) > layer_of(source.name)]


BREACHES = [
    (imports_only_what_its_place_allows, "plugins/plugin_utils/_jobs/x.py", "from ansible.errors import AnsibleError"),
    (imports_only_what_its_place_allows, "plugins/plugin_utils/x.py", "def f():\n    import netaddr"),
    (imports_only_what_its_place_allows, "plugins/plugin_utils/x.py", "from ..action import decide"),
    (imports_only_what_its_place_allows, "plugins/module_utils/x.py", "import yaml"),
    (imports_only_what_its_place_allows, "plugins/module_utils/x.py", "from ansible.module_utils import basic"),
    (imports_only_what_its_place_allows, "plugins/module_utils/x.py", "from ..plugin_utils._words import listed"),
    (imports_only_what_its_place_allows, "plugins/modules/x.py", "from ..plugin_utils import _words"),
    (imports_only_what_its_place_allows, "roles/serve/files/x.py", "import requests"),
    (suits_python_3_7_if_on_hosts, "plugins/module_utils/x.py", "if a := 1: pass"),
    (suits_python_3_7_if_on_hosts, "plugins/modules/x.py", "from typing import Protocol"),
    (suits_python_3_7_if_on_hosts, "roles/serve/files/x.py", "import shlex\nshlex.join([])"),
    (suits_python_3_7_if_on_hosts, "roles/serve/files/x.py", "'ab'.removeprefix('a')"),
    (is_thin_if_a_plugin, "plugins/filter/x.py", "a = 1\n" * 26),
    (names_no_other_engine, "plugins/plugin_utils/_jobs/x.py", "if engine.name == 'vllm': pass"),
    (names_no_other_engine, "plugins/module_utils/x.py", "def stop_mindie(): pass"),
    (names_no_other_engine, "plugins/plugin_utils/_engines/vllm/x.py", "if name == 'sglang': pass"),
    (imports_no_other_engine, "plugins/plugin_utils/_engines/sglang/x.py", "from ..vllm.flags import LIST"),
    (imports_no_other_engine, "plugins/plugin_utils/_jobs/x.py", "from .._engines import mindie"),
    (uses_no_private_name_of_another_file, "plugins/action/x.py", "from ..plugin_utils._jobs.report import _table"),
    (uses_no_private_name_of_another_file, "plugins/module_utils/x.py", "from . import _boot\n_boot._write()"),
    (uses_no_private_name_of_another_file, "roles/serve/files/x.py", "from group import _ask"),
    (imports_only_earlier_layers, "plugins/plugin_utils/_inventory/x.py", "from .._planner.layout import Slot"),
    (imports_only_earlier_layers, "plugins/plugin_utils/_planner/x.py", "from .._jobs import fleet"),
    (imports_only_earlier_layers, "plugins/plugin_utils/_planner/x.py", "from .._engines import ENGINES"),
    (imports_only_earlier_layers, "plugins/plugin_utils/_rollout/x.py", "from .._reports import summary"),
    (imports_only_earlier_layers, "plugins/plugin_utils/_words.py", "from ._inventory import values"),
]


@pytest.mark.parametrize("rule", dict.fromkeys(rule for rule, _, _ in BREACHES))
def test_every_file(rule):
    assert not {f"{source.name}: {breach}" for source in sources() for breach in rule(source)}


@pytest.mark.parametrize(("rule", "path", "text"), BREACHES)
def test_a_breach_is_caught(rule, path, text):
    if ":=" in text and sys.version_info < (3, 10):
        pytest.skip("Python 3.9 cannot parse as 3.7 would")
    assert rule(Source(path, text))


def test_no_two_classes_have_one_name():
    files = (source for source in sources() if not (ROOT / f"{source.name.replace('.', '/')}.py").is_symlink())
    names = Counter(node.name.lstrip("_") for file in files for node in file.nodes if isinstance(node, ast.ClassDef))
    required_by_ansible = {"ActionModule", "FilterModule"}
    assert {name for name, count in names.items() if count > 1} == required_by_ansible


def test_only_the_ansible_package_imports_ansible():
    importers = (source.name for source in sources() if any(within(name, "ansible") for name in source.imports))
    assert {name.split(".")[2] for name in importers if within(name, CONTROLLER)} == {"_ansible"}


def test_every_place_is_read_and_every_package_has_its_layer():
    for place in (CONTROLLER, HOSTS, LAUNCHER, *PLUGINS, *CONTAINER_SCRIPTS):
        assert any(within(source.name, place) for source in sources()), place
    assert {path.parent.name for path in ROOT.glob("plugins/plugin_utils/*/__init__.py")} <= set(LAYERS)
