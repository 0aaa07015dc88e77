"""A recipe with every value typed, and how it is read from its file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ....module_utils._findings import Findings
from .. import values
from ..engine import EngineInfo, engine_parser
from ..fields import key_name, read_fields, section
from ..hosts import VARIABLES
from ..limits import MOST_WEIGHTS_GIB
from ..service_keys import SetBy, may_set
from ..values import RawMapping
from .files import SHIPPED, RecipeFile

FORMAT = 1
NAME = r"[A-Za-z0-9][\w.-]{0,99}"
SPLIT = "prefill-decode"
PROFILES = ("throughput", "latency", "long-context", SPLIT)
UNQUANTISED = "none"

_PUBLISHED = ("output_tokens_per_second", "tpot_ms", "input_tokens", "output_tokens", "concurrency")


@dataclass(frozen=True)
class ModelFacts:
    """The weights that a recipe is for."""

    ids: Sequence[str] = ()
    # Where no hub has them: the model that the operator quantises.
    quantised_from: str | None = None
    # The dimensions, as config.json names them.
    config: RawMapping = field(default_factory=dict)
    weights_gib: float | None = None
    quantisation: str | None = None


@dataclass(frozen=True)
class Variant:
    number: int
    hardware: str
    engine: EngineInfo
    source: str
    service: RawMapping
    profile: str = PROFILES[0]
    prefill_per_decode: int = 1
    # What the source measured, with its workload.
    published: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Recipe:
    name: str
    revision: int
    source: str
    path: str
    model: ModelFacts
    variants: Sequence[Variant]

    @property
    def is_shipped(self) -> bool:
        return self.path.startswith(f"{SHIPPED}/")

    @property
    def title(self) -> str:
        """The recipe as a service names it."""
        return self.name if self.revision == 1 else f"{self.name}@{self.revision}"


@dataclass(frozen=True)
class ChosenVariant:
    """The variant that a service got."""

    recipe: Recipe
    variant: Variant

    def as_data(self) -> dict[str, object]:
        recipe, variant = self.recipe, self.variant
        return {"name": recipe.name, "revision": recipe.revision, "profile": variant.profile, "source": variant.source}


def profile(value: Any) -> str:
    return values.choice(PROFILES)(value.replace("_", "-") if isinstance(value, str) else value)


def read_recipe(file: RecipeFile, engines: Sequence[EngineInfo], findings: Findings) -> Recipe | None:
    """Reports each mistake under the file's path. The keys under `service` are read when a service uses them."""
    mistakes = Findings()
    if file["problem"]:
        mistakes.refuse("recipe.invalid", file["problem"], "correct it; a recipe is one mapping in plain YAML")
    recipe = None if file["problem"] else _recipe(file, engines, mistakes)
    for mistake in mistakes.errors():
        findings.refuse("recipe.invalid", f"{file['path']}: {mistake.message}", mistake.fix)
    return None if mistakes.errors() else recipe


def _recipe(file: RecipeFile, engines: Sequence[EngineInfo], findings: Findings) -> Recipe | None:
    parsers = {
        "format": _format,
        "name": values.matching(NAME, "letters, digits, dots, - and _"),
        "revision": values.integer(1, 9999),
        "source": values.text,
        "model": section,
        "variants": _variants,
    }
    given = read_fields(file["data"], parsers, findings)
    given.require(("name", "source", "variants"), "every recipe needs name, source and variants", findings)
    model = _model(given.get("model", {}), findings)
    listed = enumerate(given.get("variants", ()), 1)
    variants = [_variant(number, raw, given.get("source", ""), engines, findings) for number, raw in listed]
    if findings.errors():
        return None
    name, revision = given["name"].lower(), given.get("revision", 1)
    return Recipe(name, revision, given["source"], file["path"], model, list(filter(None, variants)))


def _format(value: Any) -> int:
    if values.integer(1)(value) > FORMAT:
        raise values.BadValue(f"is {value}, and this release reads {FORMAT}", "upgrade the collection")
    return FORMAT


def _variants(value: Any) -> list[Any]:
    if not isinstance(value, list) or not value:
        raise values.BadValue("is not a list of variants", "start each with `- hardware:`")
    return value


def _model(raw: RawMapping, findings: Findings) -> ModelFacts:
    parsers = {
        "ids": values.names,
        "quantised_from": values.text,
        "config": values.mapping,
        "weights_gib": values.positive_number(MOST_WEIGHTS_GIB),
        "quantisation": _quantisation,
    }
    return ModelFacts(**read_fields(raw, parsers, findings, "model"))


def _quantisation(value: Any) -> Any:
    return values.matching(r"none|w\d+a\w+", "none, or a type such as w8a8")(values.label(value).lower())


def _variant(number: int, raw: Any, source: str, engines: Sequence[EngineInfo], findings: Findings) -> Variant | None:
    within = f"variant {number}"
    parsers = {
        "hardware": VARIABLES["ascend_hardware"],
        "engine": engine_parser(engines),
        "profile": profile,
        "source": values.text,
        "service": section,
        "prefill_per_decode": values.integer(1, 64),
        "published": section,
    }
    given = read_fields(raw, parsers, findings, within)
    needed = ("hardware", "engine", "service")
    if given.require(needed, "every variant needs hardware, engine and service", findings, within) or given.bad:
        return None
    figures = dict.fromkeys(_PUBLISHED, values.positive_number())
    given["published"] = read_fields(given.get("published", {}), figures, findings, f"{within}.published")
    service = {key_name(key): value for key, value in given["service"].items()}
    sides = [service[side] or {} for side in ("prefill", "decode") if side in service]
    for level in (service, *(values.or_none(values.mapping, side) or {} for side in sides)):
        for key, value in level.items():
            # Only an inventory knows hosts, secrets and files on the controller.
            is_file = key_name(key) == "model_config" and not isinstance(value, dict)
            if is_file or not may_set(SetBy.RECIPE, key_name(key)):
                findings.refuse("recipe.invalid", f"{within}.service gives {key}", "leave that to the inventory")
    if str(service.get("engine", given["engine"].name)).lower() != given["engine"].name:
        findings.refuse("recipe.invalid", f"{within}.service names another engine", "keep only the variant's engine")
    if sides:
        given.setdefault("profile", SPLIT)
    return Variant(number=number, **{"source": source, **given})
