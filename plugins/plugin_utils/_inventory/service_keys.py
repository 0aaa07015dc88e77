"""Declares each key of a service, once. The readers, the schemas and the manual's table all follow `KEYS`.

To add a key, give it an entry here and a field in `Service`, and run tools/schemas.py.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, Flag, auto
from typing import Any

from .._words import shown
from . import addresses, command_line, sources, values
from .access import callers, percentage
from .engine import EngineInfo, engine_parser
from .fields import section
from .limits import MOST_NODES, MOST_WEIGHTS_GIB
from .patterns import FLEET_GROUP, Patterns
from .values import RawMapping


class Part(Enum):
    """The parts of a service, which change apart."""

    # What an engine runs. Only this part goes back in a rollback.
    VERSION = "version"
    # How many replicas run, and where they may run.
    PLACEMENT = "placement"
    # How clients reach the service, and who may.
    ACCESS = "access"
    # What only steers a run.
    OPERATION = "operation"


class SetBy(Flag):
    """Where a key may be given, besides at the top of a service."""

    NONE = 0
    SIDE = auto()
    OVERRIDE = auto()
    ROUTER = auto()
    RECIPE = auto()


class InheritedBy(Flag):
    """Who takes a key's value from the service. The router takes it from the prefill side."""

    NONE = 0
    SIDES = auto()
    ROUTER = auto()
    # The master of a KV cache pool takes as little as it can, so that it outlasts changes of the engines.
    MASTER = auto()
    ALL = SIDES | ROUTER | MASTER


class Lookup(Enum):
    """Stands for a parser that needs to know the inventory's hosts, or the engines. `parsers` supplies it."""

    HOSTS = auto()
    ENGINE = auto()


@dataclass(frozen=True)
class Key:
    parser: values.Parser | Lookup
    # None for a key that only holds or brings other keys, each of which has its own part.
    part: Part | None
    # Its line in the manual, as Markdown.
    meaning: str
    default: Any = None
    # What the manual says in place of `default`, where leaving the key out means more than a plain value.
    left_out: str = ""
    set_by: SetBy = SetBy.SIDE | SetBy.RECIPE
    inherited_by: InheritedBy = InheritedBy.SIDES
    # The fields of `Service` that hold its value. None: the field with the key's name.
    fields: tuple[str, ...] | None = None
    # Without a good value for such a key, any layout would be a guess.
    shapes_layout: bool = False
    # For a key that only some engines support, what to do without it.
    if_unsupported: str = ""
    # Whether the keys below it may be spelt in any case and with - for _, which matters when two levels are merged.
    has_loose_spelling: bool = False
    # Whether its text, or the text of its entries, must never be merged as JSON.
    is_literal: bool = False


_IMAGE = (
    r"((\[[0-9a-fA-F:]+\]|[A-Za-z0-9][A-Za-z0-9.-]*)(:[0-9]+)?/)?"
    r"[a-z0-9][a-z0-9._/-]*(?<![._/-])(:\w[\w.-]{0,127})?(@sha256:[0-9a-f]{64})?"
)
image_reference = values.matching(_IMAGE, "an image reference such as registry.example.com/name:tag")


def _listen(value: Any) -> str:
    return "127.0.0.1" if value == "localhost" else addresses.address(value)


def _script(value: Any) -> str:
    return "\n".join(values.lines(value)).replace("\r\n", "\n").strip()


def _model_config(value: Any) -> Any:
    return values.text(value) if isinstance(value, str) and value.lstrip()[:1] != "{" else values.mapping(value)


def _parallel(value: Any) -> RawMapping | str:
    if isinstance(value, str) and not value.lstrip().startswith("{"):
        if values.tidy(value).lower() != "auto":
            raise values.BadValue(f"is {shown(value)}", "use auto, or sizes such as {tp: 4}")
        return "auto"
    return section(value)


def _task(value: Any) -> str:
    """Parses `task`, which also takes the names that vLLM's --task had."""
    other_names = {"auto": "generate", "embedding": "embed", "score": "rerank"}
    return values.choice(("generate", "embed", "rerank", "transcription"))(other_names.get(str(value), value))


def mapping_or_switch(value: Any) -> RawMapping | bool:
    if isinstance(value, dict) or str(value).lstrip().startswith("{"):
        return values.mapping(value)
    switch = command_line.as_switch(value)
    if switch is None:
        raise values.BadValue(f"is {shown(value)}", "use true or false, or give its keys as `key: value` lines")
    return switch


def misplaced(value: Any) -> None:
    """Refuses `recipe` and `profile`. At the top of a service, `recipes.choosing` has taken both keys away before."""
    raise values.BadValue("has no meaning here", "give recipe, and profile beside it, at the top of the service")


KEYS: dict[str, Key] = {
    "recipe": Key(
        misplaced,
        None,
        "[A published deployment](recipes.md), which gives every key below that you leave out",
        set_by=SetBy.NONE,
    ),
    "profile": Key(
        misplaced, None, "Chooses among [the variants of the recipe](recipes.md)", set_by=SetBy.NONE, fields=()
    ),
    "engine": Key(
        Lookup.ENGINE,
        Part.VERSION,
        "The program that serves the model",
        left_out="required",
        set_by=SetBy.RECIPE,
        inherited_by=InheritedBy.ALL,
    ),
    "image": Key(
        image_reference,
        Part.VERSION,
        "Image reference. The image needs `bash` and `python3`",
        left_out="required",
        set_by=SetBy.SIDE | SetBy.OVERRIDE | SetBy.ROUTER | SetBy.RECIPE,
        inherited_by=InheritedBy.ALL,
        shapes_layout=True,
    ),
    "model": Key(
        values.absolute_path,
        Part.VERSION,
        "Directory of the weights on the hosts; mounted read-only at the same path",
        left_out="required",
        set_by=SetBy.SIDE | SetBy.OVERRIDE | SetBy.RECIPE,
        inherited_by=InheritedBy.ALL,
        shapes_layout=True,
    ),
    "pull": Key(
        values.choice(("missing", "always", "never")),
        Part.OPERATION,
        "When a host pulls the image: `missing`, `always` or `never`",
        default="missing",
        inherited_by=InheritedBy.ALL,
    ),
    "image_archive": Key(
        values.text,
        Part.OPERATION,
        "A [`docker save` file](images.md) on the controller",
        set_by=SetBy.SIDE,
        inherited_by=InheritedBy.ALL,
    ),
    "model_source": Key(
        sources.parse,
        Part.OPERATION,
        "[Where hosts that lack the weights get them](weights.md)",
        set_by=SetBy.SIDE | SetBy.OVERRIDE | SetBy.RECIPE,
    ),
    "engine_version": Key(
        values.version,
        Part.VERSION,
        "For the rules that depend on it",
        left_out="from the image's tag, else the newest known",
        inherited_by=InheritedBy.ALL,
        fields=("version",),
    ),
    "model_config": Key(
        _model_config,
        Part.OPERATION,
        "For `plan.yml`: the model's `config.json` as a mapping, or its path or directory on the controller. "
        "A relative path starts at the working directory, the inventory or the playbook",
        left_out="read from the hosts",
    ),
    "weights_gib": Key(
        values.positive_number(MOST_WEIGHTS_GIB),
        Part.OPERATION,
        "For `plan.yml`: the size of the weights",
        left_out="measured on the hosts, else estimated",
    ),
    "task": Key(
        _task,
        Part.VERSION,
        "`generate`, or where the engine has them `embed`, `rerank` or [`transcription`](vllm.md#speech)",
        default="generate",
    ),
    "served_name": Key(
        values.label,
        Part.ACCESS,
        "The name that clients ask for",
        left_out="the service's name",
        inherited_by=InheritedBy.ALL,
    ),
    "hosts": Key(
        Lookup.HOSTS,
        Part.PLACEMENT,
        "Where the service may run: a pattern, a list of hosts, or a list of lists that says which hosts go together. "
        "A term that matches nothing is an error",
        default=FLEET_GROUP,
        set_by=SetBy.SIDE | SetBy.ROUTER,
        shapes_layout=True,
    ),
    "devices": Key(
        values.device_ids,
        Part.PLACEMENT,
        "The devices that the service may use on each of its hosts",
        left_out="all",
        shapes_layout=True,
    ),
    "replicas": Key(
        values.integer(0),
        Part.PLACEMENT,
        "How many replicas run, from 0. They are [placed](#placement) on free devices among `hosts` and `devices`. "
        "Lowering it needs `ascend_prune=true`",
        left_out="as many as fill its hosts",
        shapes_layout=True,
    ),
    "spares": Key(
        Lookup.HOSTS,
        Part.PLACEMENT,
        "A pattern of [further hosts](operations.md#spares), used only when the service's own hosts have no room",
        inherited_by=InheritedBy.ALL,
    ),
    "nodes": Key(
        values.integer(1, MOST_NODES),
        Part.VERSION,
        "Hosts of one replica",
        left_out="the fewest that hold `parallel`",
        shapes_layout=True,
    ),
    "parallel": Key(
        _parallel,
        Part.VERSION,
        "[The sizes](#sizes) of one replica, or [`auto`](sizing.md)",
        left_out="`tp` takes what is left of `nodes` x `devices`",
        fields=("parallel", "is_auto"),
        shapes_layout=True,
        has_loose_spelling=True,
    ),
    "executor": Key(
        values.choice(("mp", "ray", "external")),
        Part.VERSION,
        "[How the engine's processes run](vllm.md#ways-to-run): `mp`, `ray` or `external`. "
        "Also for [one daemon for each dp rank](mindie-prefill-decode.md#one-daemon-for-each-dp-rank)",
        left_out="`mp` where the version has it",
        shapes_layout=True,
    ),
    # With prefill and decode, the port at the top of the service is the router's.
    "port": Key(
        values.port,
        Part.PLACEMENT,
        "The API port of the first replica on a host. "
        "Later ones count on by device id: with tp 4 they get 8000 and 8004",
        left_out="8000 + the first id",
        inherited_by=InheritedBy.NONE,
        shapes_layout=True,
    ),
    "listen": Key(
        _listen,
        Part.PLACEMENT,
        "Address of the API",
        left_out="the host's `ascend_address`",
        inherited_by=InheritedBy.SIDES | InheritedBy.ROUTER,
    ),
    "args": Key(
        command_line.parse,
        Part.VERSION,
        "[The engine's own options](#args)",
        set_by=SetBy.SIDE | SetBy.OVERRIDE | SetBy.ROUTER | SetBy.RECIPE,
        fields=("options",),
    ),
    "env": Key(
        section,
        Part.VERSION,
        "Variables for the engine, taken literally; quote a number such as `1.10` to keep its spelling",
        set_by=SetBy.SIDE | SetBy.OVERRIDE | SetBy.ROUTER | SetBy.RECIPE,
        is_literal=True,
    ),
    "secret_env": Key(
        section,
        Part.ACCESS,
        "Like `env`, but its values are never shown",
        set_by=SetBy.SIDE,
        inherited_by=InheritedBy.SIDES | InheritedBy.ROUTER,
        is_literal=True,
    ),
    "setup": Key(
        _script,
        Part.VERSION,
        "Lines run by one `bash -e`, without `pipefail`, before each start of the engine. "
        "Their exports reach it, unless the plan sets the same variable",
        set_by=SetBy.SIDE | SetBy.ROUTER | SetBy.RECIPE,
        is_literal=True,
    ),
    "revision": Key(
        values.label,
        Part.VERSION,
        "Any text. Changing it rolls the service, for changes that the plan cannot see, "
        "such as new weights at the same path",
        inherited_by=InheritedBy.SIDES | InheritedBy.ROUTER,
        is_literal=True,
    ),
    "replaces": Key(
        values.names,
        Part.OPERATION,
        "Names of containers that you started yourself, "
        "and that `deploy.yml` [may stop to make room](moving-over.md#what-replaces-does)",
    ),
    "container": Key(
        section,
        Part.VERSION,
        "`mounts` (`src:dst[:ro]`), `shm_size`, `privileged`, `user`, and `extra_args` for `docker run`",
        set_by=SetBy.SIDE | SetBy.ROUTER | SetBy.RECIPE,
        has_loose_spelling=True,
    ),
    "share_devices": Key(
        values.boolean,
        Part.PLACEMENT,
        "Services that all say so may [use the same devices](#sharing-devices)",
        default=False,
    ),
    "host_overrides": Key(
        section,
        None,
        "`{PATTERN: {KEY: VALUE}}`; later patterns win. Also the way to keep a canary. "
        "One replica has one image and one model",
        set_by=SetBy.SIDE,
        fields=("overridden",),
    ),
    "verify": Key(
        mapping_or_switch,
        Part.OPERATION,
        "`prompt`, `expect` (a regular expression, which gets 5 s to match), `timeout` (seconds for the whole start) "
        "and [`hung_after`](self-healing.md#hung-or-busy); or `false` to wait only for the engine's health check",
        left_out="any completed answer within 3600 s",
        inherited_by=InheritedBy.SIDES | InheritedBy.ROUTER,
        has_loose_spelling=True,
    ),
    "rollout": Key(
        section,
        Part.OPERATION,
        "[How an update goes](operations.md#rolling-updates): `max_unavailable`, `drain_timeout`, `rollback`, "
        "`max_surge` (new replicas that start on free devices before old ones are drained, behind a gateway or the "
        "endpoint) and [`gate`](operations.md#the-gate) (`true` or a mapping for a stricter one, `false` for none)",
        left_out="1 replica, 300 s, true; a surge of 1 where nothing else would serve, else 0; "
        "a gate that compares answers, and refuses a version that is over twice as slow",
        inherited_by=InheritedBy.SIDES | InheritedBy.ROUTER,
        has_loose_spelling=True,
    ),
    "gateway": Key(
        mapping_or_switch,
        Part.ACCESS,
        "[`port`, `api_keys`, `tls`, `image`, `metrics`](gateway.md), on the hosts of the group `ascend_gateway`",
        set_by=SetBy.NONE,
        inherited_by=InheritedBy.SIDES | InheritedBy.ROUTER,
    ),
    "endpoint": Key(
        values.boolean,
        Part.ACCESS,
        "Whether [the fleet's endpoint](endpoint.md) offers the service",
        default=True,
        set_by=SetBy.NONE,
        inherited_by=InheritedBy.SIDES | InheritedBy.ROUTER,
    ),
    "affinity": Key(
        values.boolean,
        Part.ACCESS,
        "Whether the endpoint [keeps a conversation on one replica](endpoint.md#affinity)",
        default=True,
        set_by=SetBy.RECIPE,
        inherited_by=InheritedBy.SIDES | InheritedBy.ROUTER,
    ),
    "allow_from": Key(
        callers,
        Part.ACCESS,
        "Who else may call [its replicas' own ports](closed-replicas.md): addresses and networks, or `any`",
        set_by=SetBy.NONE,
        inherited_by=InheritedBy.SIDES | InheritedBy.ROUTER,
    ),
    "traffic": Key(
        percentage,
        Part.ACCESS,
        "Its [share of the requests](endpoint.md#a-share-of-the-traffic) for its served name, such as `10%`",
        set_by=SetBy.NONE,
        inherited_by=InheritedBy.SIDES | InheritedBy.ROUTER,
    ),
    "prefill": Key(
        section,
        None,
        "The keys of the prefill side, for [prefill and decode on separate devices](prefill-decode.md)",
        set_by=SetBy.RECIPE,
        fields=("parts",),
    ),
    "decode": Key(section, None, "The keys of the decode side", set_by=SetBy.RECIPE, fields=("parts",)),
    "connector": Key(
        values.text,
        Part.VERSION,
        "What carries the KV cache [from prefill to decode](prefill-decode.md)",
        left_out="the engine's usual one",
        set_by=SetBy.RECIPE,
        inherited_by=InheritedBy.ROUTER,
    ),
    "router": Key(
        section,
        Part.VERSION,
        "The keys of the router that [pairs prefill and decode](prefill-decode.md)",
        set_by=SetBy.RECIPE,
        inherited_by=InheritedBy.NONE,
        fields=("router_args",),
    ),
    "kv_pool": Key(
        mapping_or_switch,
        Part.VERSION,
        "[A KV cache that the replicas share](kv-pool.md)",
        set_by=SetBy.RECIPE,
        if_unsupported="remove it",
    ),
    "loras": Key(
        section,
        Part.ACCESS,
        "Name to directory of each [LoRA adapter](lora.md)",
        if_unsupported="merge the adapter into the weights",
    ),
    "tls": Key(
        section,
        Part.ACCESS,
        "The engine's [mutual TLS](tls.md)",
        set_by=SetBy.SIDE,
        inherited_by=InheritedBy.SIDES | InheritedBy.ROUTER,
        if_unsupported="remove it; a gateway gives any engine TLS",
    ),
}
# What holds for each key that only one engine has. The engine's `own_keys` gives its name and its parser.
ENGINE_KEY = Key(
    values.mapping,
    Part.VERSION,
    "Raw settings that only this engine has",
    inherited_by=InheritedBy.SIDES | InheritedBy.ROUTER,
    fields=("engine_keys",),
)


def _fields(*, part: Part | None = None, inherited_by: InheritedBy = InheritedBy.NONE) -> tuple[str, ...]:
    """The fields of `Service` that hold the keys of this part, or the keys that a router or a master inherits."""
    return tuple(
        field
        for name, key in (*KEYS.items(), ("", ENGINE_KEY))
        if part in (None, key.part) and inherited_by in key.inherited_by
        for field in ((name,) if key.fields is None else key.fields)
    )


# `overridden` and `parts` are not among them: they hold whole services, each with a version of its own.
VERSION_FIELDS: tuple[str, ...] = _fields(part=Part.VERSION)
ROUTER_FIELDS = _fields(inherited_by=InheritedBy.ROUTER)
MASTER_FIELDS = _fields(inherited_by=InheritedBy.MASTER)
# The parsers that need to know neither hosts nor engines.
PARSERS = {name: key.parser for name, key in KEYS.items() if not isinstance(key.parser, Lookup)}


def parsers(patterns: Patterns, engines: Sequence[EngineInfo], place: SetBy = SetBy.NONE) -> dict[str, values.Parser]:
    """Returns the parser of each key of a service, or of each key that may be given in this place."""
    lookups = {Lookup.HOSTS: patterns.choose, Lookup.ENGINE: engine_parser(engines)}
    found = {
        name: lookups[key.parser] if isinstance(key.parser, Lookup) else key.parser
        for name, key in KEYS.items()
        if place in key.set_by
    }
    for engine in engines if place in ENGINE_KEY.set_by else ():
        found.update(engine.own_keys)
    return found


def may_set(place: SetBy, name: str) -> bool:
    """A key that is not known is allowed here, so that it is reported as unknown when it is read."""
    return place in KEYS.get(name, ENGINE_KEY).set_by


def sides_inherit(name: str) -> bool:
    return InheritedBy.SIDES in KEYS.get(name, ENGINE_KEY).inherited_by
