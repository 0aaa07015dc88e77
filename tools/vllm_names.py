"""Reads the names that a vllm-ascend image accepts from its three packages: vLLM, the plugin and Transformers."""

from __future__ import annotations

import ast
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from tests.real.environments import CACHE, unpacked_sources

from .python_source import Names, Source, files_with, texts_in

# The plugin's releases for a version of vLLM, where that is not only VERSIONrc1. A name in any of them counts.
_PLUGINS = {
    "0.9.1": ("0.9.1",),
    "0.11.0": ("0.11.0rc0", "0.11.0rc1", "0.11.0rc2", "0.11.0rc3", "0.11.0"),
    "0.11.1": ("0.11.0", "0.12.0rc1"),
    "0.13.0": ("0.13.0rc1", "0.13.0rc2", "0.13.0rc3", "0.13.0"),
    "0.18.0": ("0.18.0rc1", "0.18.0"),
    "0.23.0": ("0.23.0rc1", "0.23.0", "0.23.0.post1"),
    "0.30.0": ("0.30.0rc1", "0.30.0rc2"),
}
# From each version of vLLM on, the newest Transformers that it and the plugin allow.
_TRANSFORMERS = {"0.9.1": "4.53.3", "0.10.1": "4.57.6", "0.19.1": "5.5.4", "0.24.0": "5.13.0", "0.25.1": "5.14.1"}
_TRANSFORMERS["0.35.0"] = "5.19.0"
_WITHOUT_WHEEL = ("0.23.0.post1", "0.27.1rc1", "0.28.0rc1", "0.29.0rc1", "0.30.0rc1", "0.30.0rc2")

# By kind: the function that registers a name, and the dictionaries that list those built in.
_REGISTRIES = {
    "tool-call-parser": (r"ToolParserManager\.register\w+", "_TOOL_PARSERS_TO_REGISTER"),
    "reasoning-parser": (r"ReasoningParserManager\.register\w+", "_REASONING_PARSERS_TO_REGISTER"),
    "tokenizer-mode": (r"TokenizerRegistry\.register", "_VLLM_TOKENIZERS"),
    "load-format": ("register_model_loader", "_LOAD_FORMAT_TO_MODEL_LOADER"),
    "kv-transfer-config.kv_connector": (r"KVConnectorFactory\.register_connector|_with_class_name_alias", "$^"),
    "architectures": (r"ModelRegistry\.register_model", r"_[A-Z_]+(?<!SUPPORTED)_MODELS"),
}
_REGISTERING = "|".join(rf"(?:{function})\(" for function, _ in _REGISTRIES.values())
_LISTS = (
    *("tool_parsers/__init__.py", "entrypoints/openai/tool_parsers/__init__.py", "reasoning/__init__.py"),
    *("tokenizers/registry.py", "model_executor/model_loader/__init__.py", "model_executor/models/registry.py"),
)
_REGISTERING_PLACES = ("**/tool_parsers/*.py", "reasoning/*.py", "distributed/kv_transfer/kv_connector/factory.py")
# Other checks judge these, and the plan reads some as keys of the service.
_LEFT_OUT = re.compile(r"dtype|.*quantization.*|task|device|distributed-executor-backend|.*_(model|parallel)_config.*")
# The plugin gives a field a wider type in this way.
_WIDENS_FIELD = re.compile(r'__annotations__\["(\w+)"\] =')
# The kinds whose type is that of a field with another name.
_FIELDS_OF_KINDS = dict.fromkeys(("kv-cache-dtype", "speculative-config.kv_cache_dtype"), "cache_dtype")
_READS_ADDITIONAL = re.compile(
    r'additional_config\w*(?: or \{\}\))?\s*(?:\.get\(|\[|,)\s*["\'](\w+)|"(\w+)" in [\w.]*additional_config'
)


def read(versions: Sequence[str]) -> dict[str, Names]:
    releases: dict[str, Names] = {}
    patched: dict[str, set[str]] = {}
    for version in versions:
        plugins = [_plugin(release) for release in _PLUGINS.get(version, (f"{version}rc1",))]
        names = releases[version] = _of_vllm(unpacked_sources("vllm", version) / "vllm")
        for kind, found in (pair for plugin in plugins for pair in _of_plugin(plugin).items()):
            names[kind] = names.get(kind, set()) | found
        for kind in names:
            names[kind] = names[kind].union(*(_widened(kind, plugin) for plugin in plugins))
        patches = "".join(path.read_text() for plugin in plugins for path in plugin.glob("patch/platform/**/*.py"))
        patched[version] = set(re.findall(r'"([\w-]+)"', patches))
    ever = {kind: set().union(*(r.get(kind, ()) for r in releases.values())) for r in releases.values() for kind in r}
    transformers = ""
    for version, names in releases.items():
        # The plugin's patches bring some methods of later releases forward, in ways of their own.
        names["speculative-config.method"] |= ever["speculative-config.method"] & patched[version]
        transformers = _TRANSFORMERS.get(version, transformers)
        listing = unpacked_sources("transformers", transformers) / "transformers/models/auto/modeling_auto.py"
        known = set(re.findall(r'"(\w+)"', listing.read_text()))
        names["architectures of Transformers"] = (known & ever["architectures"]) - names["architectures"]
    return {v: {kind: found for kind, found in names.items() if _is_checked(kind)} for v, names in releases.items()}


def lacking_in_builds() -> dict[str, Names]:
    """Returns what each of the plugin's releases lacks of the names that count for its version of vLLM."""
    lacking: dict[str, Names] = {}
    for version, builds in _PLUGINS.items():
        own = {build: _of_plugin(_plugin(build)) for build in builds if build.startswith(version)}
        upstream = _of_vllm(unpacked_sources("vllm", version) / "vllm")
        for kind in filter(_is_checked, sorted({kind for names in own.values() for kind in names})):
            ever = set().union(*(names.get(kind, ()) for names in own.values())) - upstream.get(kind, set())
            for build, names in own.items():
                if missing := ever - names.get(kind, set()):
                    lacking.setdefault(build, {})[kind] = missing
    return lacking


def _is_checked(kind: str) -> bool:
    return not _LEFT_OUT.fullmatch(kind)


def _widened(kind: str, plugin: Path) -> set[str]:
    """Returns the values that the plugin's patches add to a field of vLLM's configuration."""
    return _values_of_patches(plugin).get(_FIELDS_OF_KINDS.get(kind, kind.partition(".")[2]), set())


@cache
def _values_of_patches(plugin: Path) -> Names:
    """A patch names its new values in a Literal, or in a constant that a Literal uses."""
    found: Names = defaultdict(set)
    for path in files_with(plugin, _WIDENS_FIELD.pattern, "patch/platform/**/*.py"):
        patch = Source([path])
        literals = (n for n in patch.nodes if isinstance(n, ast.Subscript) and ast.unparse(n.value).endswith("Literal"))
        values = {text for literal in literals for text in patch.texts(literal)}
        for field in _WIDENS_FIELD.findall(path.read_text()):
            found[field] |= values
    return found


def _plugin(version: str) -> Path:
    sources = CACHE / "vllm-ascend-sources" / version
    if version in _WITHOUT_WHEEL and not sources.is_dir():
        with tempfile.TemporaryDirectory() as scratch:
            # pip unpacks the source, and then fails to build it without CANN.
            command = [sys.executable, "-m", "pip", "download", "--no-deps", "--no-build-isolation", "--no-clean"]
            where = {**os.environ, "TMPDIR": scratch}
            subprocess.run([*command, f"vllm-ascend=={version}"], env=where, cwd=scratch, capture_output=True)
            shutil.copytree(next(Path(scratch).glob("*/*/vllm_ascend")), sources / "vllm_ascend")
    return unpacked_sources("vllm-ascend", version) / "vllm_ascend"


def _registered(source: Source) -> Names:
    return {kind: source.registered(call) | source.keys_of(table) for kind, (call, table) in _REGISTRIES.items()}


def _of_vllm(root: Path) -> Names:
    registering = [path for glob in _REGISTERING_PLACES for path in files_with(root, _REGISTERING, glob)]
    names = _registered(Source([*(root / path for path in _LISTS), *registering]))
    arguments = root / "engine/arg_utils.py"
    configs = Source([root / "config.py", *sorted(root.glob("config/**/*.py")), arguments])
    for flag, hint in _flag_hints(configs, arguments.read_text()):
        if names.get(flag):  # A registry adds to the names in its flag's hint.
            names[flag] |= configs.texts(hint)
        elif config := configs.config_class(hint):
            names |= configs.settings(config, flag)
        elif allowed := configs.choices(hint):
            names[flag] = allowed
    # From 0.35 plugins may register more types, so the field takes any text.
    names["kv-cache-dtype"] = configs.choices(configs.assigned["CacheDType"]) or set()
    names |= _listed_choices(configs)
    server = Source([root / "entrypoints/chat_utils.py", *sorted(root.glob("entrypoints/**/cli_args.py"))])
    for field, hint in server.fields("FrontendArgs").items():
        if allowed := server.choices(hint):
            names[field.replace("_", "-")] = allowed
    names |= configs.settings("SpeculativeConfig", "speculative-config")
    # From 0.35 plugins may add methods, so the field takes any text.
    names["speculative-config.method"] = configs.choices(configs.assigned["SpeculativeMethod"]) or set()
    names["kv-transfer-config.kv_role"] = {"kv_producer", "kv_consumer", "kv_both"}
    if graphs := configs.classes.get("CUDAGraphMode"):
        members = (node.targets[0] for node in graphs.body if isinstance(node, ast.Assign))
        names["compilation-config.cudagraph_mode"] = set(map(ast.unparse, members))
    names["additional-config."] = _additional_keys([arguments])
    # Without a registry or a closed hint, an old release's list is not known.
    return {kind: found for kind, found in names.items() if found}


def _flag_hints(configs: Source, text: str) -> Iterator[tuple[str, ast.expr]]:
    """Yields each flag that is made from a field of a config class, with that field's hint."""
    classes = dict(re.findall(r"(\w+) = get_kwargs\((\w+)\)", text))
    for call in configs.calls("add_argument"):
        made_from = re.search(r"\*\*(\w+)\['(\w+)'\]\)$", ast.unparse(call))
        flag = next((name[2:] for argument in call.args for name in texts_in(argument) if name.startswith("--")), None)
        hint = made_from and configs.fields(classes.get(made_from[1], "")).get(made_from[2])
        if flag and made_from and hint and f'["{made_from[2]}"]["choices"]' not in text:
            yield flag, hint


def _listed_choices(configs: Source) -> Names:
    """Returns the choices of the flags whose add_argument lists them in full."""
    found: Names = {}
    for call in configs.calls("add_argument"):
        flag = next((name[2:] for argument in call.args for name in texts_in(argument) if name.startswith("--")), None)
        listing = next((keyword.value for keyword in call.keywords if keyword.arg == "choices"), None)
        if flag and isinstance(listing, ast.List) and (allowed := configs.choices(listing)):
            found[flag] = allowed
    return found


def _additional_keys(paths: Sequence[Path]) -> set[str]:
    return {key for path in paths for keys in _READS_ADDITIONAL.findall(path.read_text()) for key in keys if key}


def _of_plugin(root: Path) -> Names:
    names = defaultdict(set, _registered(Source(files_with(root, _REGISTERING))))
    names["kv-cache-dtype"] = Source(files_with(root, "@register_kv_cache_dtype")).registered("register_kv_cache_dtype")
    config = Source([root / "ascend_config.py", *files_with(root, "ADDITIONAL_CONFIG_STRIP_KEYS: ")])
    is_typed = "_NON_USER_INPUT_KEYS" in config.assigned
    if is_typed:  # From 0.27 each key is a field, or is set aside by name.
        names.update(config.settings("AscendConfig", "additional-config"))
        for aside in ("_NON_USER_INPUT_KEYS", "ADDITIONAL_CONFIG_STRIP_KEYS"):
            keys = texts_in(config.assigned.get(aside, ast.Pass()))
            names["additional-config."] |= {key for key in keys if not key.startswith("_")}
    else:
        names["additional-config."] = _additional_keys(files_with(root, "additional_config"))
        names["additional-config."] |= _keys_read_by(config.classes["AscendConfig"])
        if "SchedulerConfig" in config.classes:
            names["additional-config."] |= _keys_read_by(config.classes["SchedulerConfig"])
    classes = {name.lower(): name for name in config.classes}
    for key in sorted(names["additional-config."]):
        if (name := classes.get(key.replace("_", ""))) and key != "kvpp_config":
            path = f"additional-config.{key}"
            names.update(config.settings(name, path) if config.fields(name) else {})
            names[f"{path}."] |= set() if is_typed else _keys_read_by(config.classes[name])
            names.update({f"{path}.{field}": allowed for field, allowed in config.checked_choices(name).items()})
    names.update(
        {f"additional-config.{field}": found for field, found in config.checked_choices("AscendConfig").items()}
    )
    texts = (path.read_text() for path in files_with(root, "VLLM_ASCEND_"))
    names["variables"] = {name for text in texts for name in re.findall(r'["\'](VLLM_ASCEND_\w+)["\']', text)}
    return {kind: found for kind, found in names.items() if found}


def _keys_read_by(config: ast.ClassDef) -> set[str]:
    """Returns the keys that a plain class takes: its parameters, the keys of its defaults, and those it looks up."""
    keys: set[str] = set()
    for node in ast.walk(config):
        if isinstance(node, ast.FunctionDef) and node.name == "__init__":
            keys |= {argument.arg for argument in node.args.args[len(node.args.args) - len(node.args.defaults) :]}
        elif isinstance(node, ast.Dict):
            keys.update(*(texts_in(key) for key in node.keys if key))
        elif isinstance(node, ast.Call) and re.search(r"\.get$|_get_config_value$", ast.unparse(node.func)):
            keys.update(*[texts_in(argument) for argument in node.args if isinstance(argument, ast.Constant)][:1])
    return {key for key in keys if key.isidentifier() and not key.isupper()}
