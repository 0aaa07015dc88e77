"""Builds HTML. Whatever was not built here is escaped, so users' text stays text."""

from __future__ import annotations

from html import escape

from ..._printing import printable


class Html(str):
    """Markup that is safe as it is."""


def tag(selector: str, *children: object, **attributes: object) -> Html:
    """`selector` is an element's name and its classes, as in div.host. Children that are None are left out."""
    name, *classes = selector.split(".")
    given = {"class": " ".join(filter(None, classes)), **attributes}
    spelt = "".join(f' {key}="{_text(value)}"' for key, value in given.items() if value)
    start = f"<{name}{spelt}>"
    return Html(start if name in ("input", "meta", "link") else f"{start}{joined(*children)}</{name}>")


def joined(*children: object) -> Html:
    return Html("".join(child if isinstance(child, Html) else _text(child) for child in children if child is not None))


def folded(items: list[Html], most: int) -> Html:
    """The first few, and the rest behind a click."""
    if len(items) <= most + 1:
        return joined(*items)
    return joined(*items[:most], tag("details.more", tag("summary", f"{len(items) - most} more"), *items[most:]))


def _text(value: object) -> str:
    text = str(value)
    return escape(text if text.isprintable() else printable(text))
