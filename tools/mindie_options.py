"""Prints the table of options in docs/mindie.md. Run it with PYTHONPATH=playbooks/collections."""

from __future__ import annotations

import json

from ansible_collections.npufleet.ascend.plugins.plugin_utils._engines.mindie.options import OPTIONS, Option
from ansible_collections.npufleet.ascend.plugins.plugin_utils._inventory.values import BadValue


def table() -> str:
    rows = [
        f"| `{name}` | {_takes(option)} | {_default(option)} | {_lands(option)} |" for name, option in OPTIONS.items()
    ]
    return "\n".join(["| Option | Takes | Default | Lands in |", "| --- | --- | --- | --- |", *rows])


def _takes(option: Option) -> str:
    """The parser's own advice for a value that none of them accepts."""
    try:
        option.parser(None)
    except BadValue as problem:
        advice = (
            problem.fix.removeprefix("use ").replace("a whole number from ", "").replace(" to 2147483647", " or more")
        )
        return "a mapping" if "mapping" in problem.message else "text" if "text" in problem.message else advice
    raise AssertionError("every option refuses an empty value")


def _default(option: Option) -> str:
    return "" if option.default is None else json.dumps(option.default).strip('"')


def _lands(option: Option) -> str:
    return f"`{'.'.join(option.lands)}`" if isinstance(option.lands, tuple) else option.lands


if __name__ == "__main__":
    print(table())
