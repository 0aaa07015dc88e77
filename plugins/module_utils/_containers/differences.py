"""Tells people how two generations of a member differ: in full for --diff, and in short for the summary."""

from __future__ import annotations

import json
import shlex

from .._formats import Spec
from .runtime import run_arguments

_LONGEST_VALUE = 40


def as_commands(spec: Spec) -> str:
    """A member as an operator would start it by hand, one fact a line, so that a diff is easy to read."""
    lines = [f"generation {spec['identity']['generation']}", f"image id {spec['image_id'] or '(not pulled yet)'}"]
    *options, image = run_arguments(spec["runtime"], spec["container"], {})
    lines += [*_indented([spec["runtime"], *options]), f"    {image}"]
    lines += [f"setup: {line}" for line in spec["setup"].splitlines()]
    lines += [f"{name}=(secret)" for name in spec["secret_names"]]
    for process in spec["processes"]:
        lines += [f"{name}={shlex.quote(value)}" for name, value in sorted(process["env"].items())]
        lines += _indented(process["argv"])
    for path, text in sorted(spec["files"].items()):
        lines += [f"file {path}:", *(f"    {line}" for line in text.splitlines())]
    return "\n".join(lines) + "\n"


def differences(before: Spec, after: Spec, secrets_differ: bool) -> list[str]:
    """Such as "image a -> b" and "--max-model-len 4096 -> 8192"."""
    old, new = _settings(before), _settings(after)
    if old["image"] == new["image"]:
        old["image id"], new["image id"] = ((spec["image_id"] or "not pulled yet")[:14] for spec in (before, after))
    if before["revision"] is None:
        del old["revision"], new["revision"]
    found = [_difference(name, old.get(name), new.get(name)) for name in _differing(old, new)]
    for path in _differing(before["files"], after["files"]):
        found += _file_differences(path, before["files"].get(path), after["files"].get(path))
    # A member with several processes has a file for each, and they change alike.
    found = list(dict.fromkeys(found))
    found += ["secret_env"] if secrets_differ else []
    return found or ["revision, or a setting that is read at the start"]


def _settings(spec: Spec) -> dict[str, str]:
    settings = {"image": spec["container"]["image"], "revision": spec["revision"] or "none"}
    for process in spec["processes"]:
        command, *flags = _split_at_flags(process["argv"])
        settings.update({"command": " ".join(command), **{flag[0]: " ".join(flag[1:]) or "on" for flag in flags}})
        settings.update(process["env"])
    container = {f"container.{key}": str(value) for key, value in spec["container"].items() if key != "image"}
    return {**settings, **container, "setup": spec["setup"], "runtime": spec["runtime"]}


def _differing(old: dict[str, str], new: dict[str, str]) -> list[str]:
    return [name for name in {**new, **old} if old.get(name) != new.get(name)]


def _file_differences(path: str, before: str | None, after: str | None) -> list[str]:
    """Names the changed keys of a JSON file, since its path alone would not say what changed."""
    try:
        old, new = (_values_by_key(path, json.loads(text or "")) for text in (before, after))
    except ValueError:
        return [path]
    keys = _differing(old, new)
    told = [_difference(key, old.get(key), new.get(key)) for key in keys]
    # A key whose values are too long to show says little without its file.
    return [path if text == key else text for key, text in zip(keys, told)] or [path]


def _values_by_key(name: str, value: object) -> dict[str, str]:
    """By the innermost key. A key that two sections have is also given its section."""
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], dict):
        value = value[0]
    if not isinstance(value, dict):
        return {name: value if isinstance(value, str) else json.dumps(value)}
    found: dict[str, str] = {}
    for section, inner in value.items():
        for key, text in _values_by_key(section, inner).items():
            found[f"{section}.{key}" if key in found else key] = text
    return found


def _difference(name: str, old: str | None, new: str | None) -> str:
    is_short = name == "image" or all(
        len(text) <= _LONGEST_VALUE and "\n" not in text for text in (old or "", new or "")
    )
    return f"{name} {old or 'unset'} -> {new or 'unset'}" if is_short and name != "setup" else name


def _split_at_flags(argv: list[str]) -> list[list[str]]:
    parts = [argv[:1]]
    for word in argv[1:]:
        if word.startswith("--"):
            parts.append([])
        parts[-1].append(word)
    return parts


def _indented(argv: list[str]) -> list[str]:
    command, *flags = (" ".join(map(shlex.quote, part)) for part in _split_at_flags(argv))
    return [command, *(f"    {flag}" for flag in flags)]
