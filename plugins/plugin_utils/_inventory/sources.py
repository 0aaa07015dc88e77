"""Reads `model_source`: where hosts that lack the weights get them."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from .._words import listed, shown, suggestion
from . import values
from .fields import key_name
from .values import RawMapping

HUBS = HUGGING_FACE, MODELSCOPE = "huggingface", "modelscope"
CONTROLLER, HOST = "path", "host"

_SCHEMES = {"hf": HUGGING_FACE, "hugging_face": HUGGING_FACE, "ms": MODELSCOPE, **{hub: hub for hub in HUBS}}
_OTHER_NAMES = {**_SCHEMES, "mirror": "endpoint", "directory": "path", "dir": "path", "controller": "path"}
_SITES = {"huggingface.co": HUGGING_FACE, "hf.co": HUGGING_FACE, "modelscope.cn": MODELSCOPE}
_MIRRORS = {"hf-mirror.com": HUGGING_FACE, "modelscope.ai": MODELSCOPE}
_REPOSITORY = r"\w[\w.-]*(?:/\w[\w.-]*)?"
_FORMS = "use org/name, modelscope://org/name, a directory on the controller such as /srv/m or ./m, or HOST:/path"


@dataclass(frozen=True)
class Source:
    kind: str
    # A repository's id, or a directory.
    location: str
    host: str | None = None
    revision: str | None = None
    endpoint: str | None = None
    token: str | None = field(default=None, repr=False, compare=False)
    cache: str | None = None
    exclude: tuple[str, ...] = ()
    # The port for transfers between hosts; 0 for any free port.
    port: int = 0

    @property
    def name(self) -> str:
        """The name that is recorded with the copied weights. It leaves out the hub's endpoint and token."""
        if self.kind in HUBS:
            return f"{self.kind}://{self.location}" + (f"@{self.revision}" if self.revision else "")
        return f"{self.host}:{self.location}" if self.host else self.location


def parse(value: Any) -> Source:
    given = _keys(value)
    kinds = [kind for kind in (*HUBS, HOST) if kind in given]
    if not kinds and CONTROLLER in given:  # Beside `host`, the same key is the path on that host.
        kinds = [CONTROLLER]
    if len(kinds) != 1 or (kinds[0] in HUBS and CONTROLLER in given):
        raise values.BadValue("does not name one source", "give huggingface, modelscope, path, or host with path")
    kind = kinds[0]
    if kind in HUBS:
        location = given.pop(kind).removesuffix("/")
        if not re.fullmatch(_REPOSITORY, location, re.ASCII):
            raise values.BadValue("does not hold the id of a model", "write it as org/name")
        return Source(kind, location, **given)
    if of_a_hub := given.keys() & {"revision", "endpoint", "token", "cache"}:
        raise values.BadValue(f"has {min(of_a_hub)}, which only a hub takes", "remove it")
    location = given.pop(CONTROLLER, "")
    if kind == HOST and not location.startswith("/"):
        raise values.BadValue("names a host without a full path", "write HOST:/path, or give host and path")
    return Source(kind, location.rstrip("/") or "/", **given)


def with_directory(value: Any, find: Callable[[str], str | None]) -> Any:
    """Makes a source's directory absolute if `find` locates it. A local directory wins over a hub id of that name."""
    source = values.or_none(parse, value)
    if source is None:
        return value
    is_bare = isinstance(value, str) and value.strip() == source.location
    found = find(source.location) if source.kind == CONTROLLER or (is_bare and source.kind in HUBS) else None
    return {CONTROLLER: found, "exclude": list(source.exclude), "port": source.port or None} if found else value


def _keys(value: Any) -> RawMapping:
    if not isinstance(value, dict) and not values.text(value).startswith("{"):
        return _from_text(values.text(value))
    given: RawMapping = {}
    for spelling, entry in values.mapping(value).items():
        key = _OTHER_NAMES.get(key_name(spelling), key_name(spelling))
        if key not in _PARSERS:
            raise values.BadValue(f"has the unknown key {shown(spelling)}", suggestion(key, _PARSERS))
        if key in given:
            raise values.BadValue(f"gives {key} twice, in different spellings", "keep one")
        try:
            if entry not in (None, ""):
                given[key] = _PARSERS[key](entry)
        except values.BadValue as problem:
            raise values.BadValue(f"has a {key} that {problem.message}", problem.fix, problem.code) from None
    # A key may hold a short form itself, as in {huggingface: org/name@v1} or {host: npu-1:/data/m}.
    for key in (key for key in (*HUBS, HOST) if re.search("[:@]", given.get(key, ""))):
        inner = _from_text(given[key] if ":" in given[key] else f"{key}:{given[key]}")
        given = {**inner, **given, **({key: inner[key]} if key in inner else {})}
    return given


def _from_text(text: str) -> RawMapping:
    """Turns the short forms into keys: a directory, the URL of a model's page, [hub://]org/name, or HOST:/path."""
    if text.startswith(("/", "./", "../", "~", "file:///")):
        return {CONTROLLER: text.removeprefix("file://")}
    page = re.fullmatch(
        r"https://(?:www\.)?([\w.-]+)/(?:models/)?([^/]+/[^/]+?)(?:\.git|/tree/([^/]+)|/files|/summary)?/?",
        re.split("[?#]", text)[0],
    )
    if page and page[1] in {**_SITES, **_MIRRORS}:
        endpoint = f"https://{page[1]}" if page[1] in _MIRRORS else None
        return {{**_SITES, **_MIRRORS}[page[1]]: page[2], "revision": page[3], "endpoint": endpoint}
    hub = re.fullmatch(rf"(?:([\w-]+):(?://)?)?({_REPOSITORY})/?(?:@([\w./-]+))?", text, re.ASCII)
    if hub and (key_name(hub[1]) in _SCHEMES if hub[1] else "/" in hub[2]):
        return {_SCHEMES[key_name(hub[1] or "hf")]: hub[2], "revision": hub[3]}
    remote = re.fullmatch(r"([\w.-]+):(/(?!/).*)", text)
    if remote:
        return {HOST: remote[1], CONTROLLER: remote[2]}
    if not re.search("[:@]", text):
        return {CONTROLLER: text}
    # The value is not shown, since a URL may hold a password.
    raise values.BadValue(f"is in no known form; the hubs are {listed(HUBS)}", _FORMS)


def _endpoint(value: Any) -> str:
    url = values.text(value).rstrip("/")
    if not re.fullmatch(r"(https?://)?[\w.:\[\]-]+(/[\w./~-]*)?", url):
        raise values.BadValue("is not a plain URL", "write https://HOST, and give a password as token")
    return url if "://" in url else f"https://{url}"


def _patterns(value: Any) -> tuple[str, ...]:
    """Parses file patterns from a list, or from one text with commas."""
    entries = [entry.strip() for entry in value.split(",")] if isinstance(value, str) else value
    return tuple(filter(None, values.lines(entries)))


def _token(value: Any) -> str:
    if not isinstance(value, str) or not re.fullmatch(r"[!-~]+", value.strip()):
        raise values.BadValue("is not one word of text", "give the token alone, in quotes")
    return value.strip()


_PARSERS: dict[str, values.Parser] = {
    **dict.fromkeys((*HUBS, CONTROLLER, HOST, "cache"), values.text),
    "revision": values.label,
    "endpoint": _endpoint,
    "token": _token,
    "exclude": _patterns,
    "port": values.port,
}
