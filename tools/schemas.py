"""Writes schemas/*.json and the manual's tables of keys and settings, from the code that declares them."""

from __future__ import annotations

import inspect
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ansible_collections.npufleet.ascend.plugins.plugin_utils._engines import ENGINES
from ansible_collections.npufleet.ascend.plugins.plugin_utils._inventory import (
    endpoint,
    fields,
    gateways,
    hosts,
    rollouts,
    sections,
    service_keys,
    settings,
    sides,
    tls,
    values,
    workload,
)
from ansible_collections.npufleet.ascend.plugins.plugin_utils._inventory.patterns import Patterns
from ansible_collections.npufleet.ascend.plugins.plugin_utils._inventory.service_keys import KEYS, Key, SetBy
from ansible_collections.npufleet.ascend.plugins.plugin_utils._inventory.services import ServiceContext

Schema = dict[str, Any]
ROOT = Path(__file__).parents[1]
_KEYS_HEAD = "| Key | Meaning | Default | Part | Also in |\n| --- | --- | --- | --- | --- |\n"
_SETTINGS_HEAD = "| Variable | Meaning | Default |\n| --- | --- | --- |\n"
_PLACES = {"side": SetBy.SIDE, "override": SetBy.OVERRIDE, "router": SetBy.ROUTER, "recipe": SetBy.RECIPE}
# In a path, this word stands for a key that the operator chooses.
_ANY = "NAME"
# Any value may be a template, a vault value or left out.
_LATER: list[Schema] = [{"type": "null"}, {"type": "string", "pattern": r"\{[{%]|^\$ANSIBLE_VAULT|^\s*$"}]
_AS_JSON = {"type": "string", "pattern": r"^\s*\{"}
# Full-width digits and letters are read too.
_NOT_ASCII = {"type": "string", "pattern": r"[^\u0000-\u007f]"}


def tables() -> dict[str, Mapping[str, values.Parser]]:
    """By the path of each mapping, its keys. The path of a service is empty."""
    patterns = Patterns({})
    return {
        "": service_keys.parsers(patterns, ENGINES),
        "parallel": {size: parser for engine in ENGINES for size, parser in engine.sizes.items()},
        "container": sections.CONTAINER_KEYS,
        f"host_overrides.{_ANY}": service_keys.parsers(patterns, ENGINES, SetBy.OVERRIDE),
        "verify": sections.VERIFY_KEYS,
        "rollout": rollouts.KEYS,
        "rollout.gate": rollouts.GATE_KEYS,
        "rollout.gate.checks": rollouts.CHECK_KEYS,
        "gateway": gateways.gateway_keys(),
        "gateway.tls": gateways.tls_keys({}),
        "router": sides.router_keys(ServiceContext(patterns, {}, ENGINES)),
        "router.container": sections.CONTAINER_KEYS,
        "kv_pool": sections.kv_pool_keys(patterns),
        "tls": tls.keys({}),
        "tls.client": tls.identity_keys({}),
        f"tls.hosts.{_ANY}": tls.identity_keys({}),
        "ascend_benchmark": workload.KEYS,
        "ascend_benchmark.target": workload.TARGET_KEYS,
        "ascend_evaluate": workload.EVALUATE_KEYS,
        "ascend_endpoint": endpoint.KEYS,
        "ascend_endpoint.tls": gateways.tls_keys({}),
        f"ascend_endpoint.teams.{_ANY}": endpoint.team_keys(),
    }


def _described_keys() -> dict[str, tuple[Key, str]]:
    """Each key of a service with its line in the manual, completed by what only the engines know."""
    described = {name: (key, key.meaning) for name, key in KEYS.items()}
    links = {engine.name: f"[`{engine.name}`]({engine.name}.md)" for engine in ENGINES}
    names = (links[engine.name] + "".join(f" (also `{name}`)" for name in engine.other_names) for engine in ENGINES)
    described["engine"] = (KEYS["engine"], f"{KEYS['engine'].meaning}: {', '.join(names)}")
    for name, key in KEYS.items():
        if key.if_unsupported:
            supporting = (f"`{engine.name}`" for engine in ENGINES if name in engine.optional_keys)
            described[name] = (key, f"{key.meaning}, with {', '.join(supporting)}")
    for engine in ENGINES:
        for name in engine.own_keys:
            described[name] = (service_keys.ENGINE_KEY, f"{service_keys.ENGINE_KEY.meaning}: {links[engine.name]}")
    return described


def pages() -> dict[Path, str]:
    """By page of the manual, its text with a current table."""
    generated = (
        (ROOT / "docs/inventory.md", _KEYS_HEAD, _key_rows()),
        (ROOT / "docs/playbooks.md", _SETTINGS_HEAD, _setting_rows()),
    )
    return {page: _with_table(page.read_text(), head, rows) for page, head, rows in generated}


def _key_rows() -> Iterator[Sequence[str]]:
    for name, (key, meaning) in _described_keys().items():
        default = key.left_out if key.default is None else _as_typed(key.default)
        places = ", ".join(word for word, place in _PLACES.items() if place in key.set_by)
        yield f"`{name}`", meaning, default, key.part.value if key.part else "", places


def _setting_rows() -> Iterator[Sequence[str]]:
    for name, setting in settings.DECLARED.items():
        is_single_value = isinstance(setting.default, (bool, int, str))
        yield f"`{name}`", setting.meaning, _as_typed(setting.default) if is_single_value else ""


def _as_typed(default: object) -> str:
    return f"`{json.dumps(default) if isinstance(default, bool) else default}`"


def _with_table(text: str, head: str, rows: Iterable[Sequence[str]]) -> str:
    """Replaces the rows of the table that has this head. The table ends at the next empty line."""
    before, table_and_rest = text.split(head)
    after = table_and_rest[table_and_rest.index("\n\n") + 1 :]
    return before + head + "".join(f"| {' | '.join(cells)} |\n" for cells in rows) + after


def _meanings() -> dict[str, str]:
    """By key or variable, its line in the manual without the links. The host variables' lines are read from there."""
    rows = re.findall(r"^\| ((?:`\w+`(?:, )?)+) \| (.+?) \|", (ROOT / "docs/inventory.md").read_text(), re.M)
    meanings = {name: text for names, text in reversed(rows) for name in re.findall(r"ascend_\w+", names)}
    meanings["ascend_endpoint"] = "One URL for all services"
    meanings.update({name: setting.meaning for name, setting in settings.DECLARED.items()})
    meanings.update({name: meaning for name, (_, meaning) in _described_keys().items()})
    return {name: re.sub(r"\[(.*?)\]\(.*?\)", r"\1", text) for name, text in meanings.items()}


def _in_any_spelling(word: str) -> str:
    signs = (f"[{s.lower()}{s.upper()}]" if s.isalpha() else "[-_]" if s in "-_" else re.escape(s) for s in word)
    return "".join(signs)


def _words(words: list[str]) -> list[Schema]:
    pattern = rf"^\s*({'|'.join(map(_in_any_spelling, words))})\s*$"
    return [{"enum": words}, {"type": "string", "pattern": pattern}, _NOT_ASCII]


def _forms(key: str, parser: values.Parser) -> list[Schema]:
    """What a parser takes, by the function that made it. For the others, the plan has the last word."""
    maker, made_with = parser.__qualname__.partition(".")[0], inspect.getclosurevars(parser).nonlocals
    if key == "engine":
        return _words([name for engine in ENGINES for name in (engine.name, *engine.other_names)])
    if maker == "integer":
        number = {"type": "integer", "minimum": made_with["lowest"], "maximum": made_with["highest"]}
        return [number, {"type": "string", "pattern": r"^\s*[+-]?[0-9]+(\.0*)?\s*$"}, _NOT_ASCII]
    if maker == "choice":
        return _words(list(made_with["by_lower_case"].values()))
    if parser is values.boolean:
        return [{"type": "boolean"}, {"enum": [0, 1]}, *_words(["true", "false", "yes", "no", "on", "off", "0", "1"])]
    if parser in (fields.section, values.mapping):
        return [{"type": "object"}, _AS_JSON]
    is_single = maker in ("text", "label", "matching", "positive_number", "absolute_path", "version")
    return [{"type": ["string", "number"]}] if is_single else [{}]


class _Builder:
    def __init__(self) -> None:
        self._tables = tables()
        self.definitions: Schema = {"later": {"anyOf": _LATER}}
        self._meanings = _meanings()
        self.definitions["service"] = self._mapping("")
        own = {**settings.SETTINGS, **hosts.VARIABLES, "ascend_endpoint": service_keys.mapping_or_switch}
        services = _either({"type": "object", "additionalProperties": _either(_to("service"), _AS_JSON)}, _AS_JSON)
        self.variables: Schema = {
            "type": ["object", "null"],
            "properties": {"ascend_services": services, **{key: self._value(key, own[key]) for key in own}},
            "patternProperties": {"^ascend_services_(?!file$)": services},
        }

    def _mapping(self, path: str) -> Schema:
        if f"{path}.{_ANY}" in self._tables:
            return {"type": "object", "additionalProperties": _either(self._mapping(f"{path}.{_ANY}"), _AS_JSON)}
        table = self._tables[path]
        keys = {key: self._value(f"{path}.{key}".lstrip("."), parser) for key, parser in table.items()}
        spellings = {rf"^\s*{_in_any_spelling(key)}\s*$": value for key, value in keys.items()}
        return {"type": "object", "properties": keys, "patternProperties": spellings, "additionalProperties": False}

    def _value(self, path: str, parser: values.Parser) -> Schema:
        forms = _forms(path, parser)
        if path in ("prefill", "decode"):
            forms = [_to("service"), _AS_JSON]
        elif path in self._tables or f"{path}.{_ANY}" in self._tables:
            # Where the parser takes more than a mapping, that is a switch, a word such as auto, or a list of mappings.
            inner = self._mapping(path)
            takes_more = forms == [{}]
            forms = [inner, _AS_JSON]
            if takes_more:
                forms.append({"type": ["string", "boolean", "integer"]})
            if takes_more and path.endswith("s"):
                forms.append({"type": "array", "items": _either(inner, _AS_JSON)})
        meaning = {"description": self._meanings[path]} if path in self._meanings else {}
        self.definitions[f"key.{path}"] = {**meaning, **({} if forms == [{}] else _either(*forms))}
        return _to(f"key.{path}")


def _to(name: str) -> Schema:
    return {"$ref": f"#/definitions/{name}"}


def _either(*forms: Schema) -> Schema:
    return {"anyOf": [*forms, _to("later")]}


def schemas() -> dict[str, str]:
    """By file name, its text. Each definition has a line."""
    built = _Builder()
    group = {
        "type": ["object", "null"],
        "properties": {
            "hosts": {"type": ["object", "string", "null"], "additionalProperties": _to("variables")},
            "vars": _to("variables"),
            "children": {"type": ["object", "string", "null"], "additionalProperties": _to("group")},
        },
        "additionalProperties": False,
    }
    lines = (
        f" {json.dumps(k)}: {json.dumps(v)}"
        for k, v in {**built.definitions, "variables": built.variables, "group": group}.items()
    )
    definitions = ",\n".join(lines)
    tops: dict[str, Schema] = {
        "inventory": {"type": "object", "additionalProperties": _to("group")},
        "variables": {"allOf": [_to("variables")]},
    }
    head = {"$schema": "http://json-schema.org/draft-07/schema#"}
    return {
        f"{name}.json": json.dumps({**head, "title": f"npufleet.ascend {name}", **top})[:-1]
        + f', "definitions": {{\n{definitions}\n}}}}\n'
        for name, top in tops.items()
    }


if __name__ == "__main__":
    for page, text in pages().items():
        page.write_text(text)
    for file_name, text in schemas().items():
        (ROOT / "schemas" / file_name).write_text(text)
