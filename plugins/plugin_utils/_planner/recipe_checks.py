"""Checks that a service's weights are those that its recipe is for."""

from __future__ import annotations

import re

from ...module_utils._findings import Findings
from ...module_utils._weights.model_files import CONFIG
from .._inventory.recipes.recipe import UNQUANTISED, ModelFacts
from .._inventory.service import Service
from .._words import listed
from . import quantisation
from .model import Model
from .weights_size import GIB

# Each type of quantisation is about twice the size of the next, so this ratio lies halfway between two types.
_MOST_SIZE_RATIO = 1.45
# An export of Huawei's ModelSlim that does not name its type.
_UNNAMED = "ascend"


def check(service: Service, model: Model, findings: Findings) -> None:
    if service.recipe is None:
        return
    title, facts = service.recipe.recipe.title, service.recipe.recipe.model
    where = service.model if model.from_host else "model_config"
    fix = f"use {facts.ids[0] if facts.ids else 'the weights that it is for'}, or another recipe"
    found, differences = _quantisation(model), shape_differences(facts, model)
    if not differences and _is_other(found, facts):
        differences = [f"the quantisation {found} in place of {facts.quantisation}"]
    named = quantisation.named_in(service.model).lower()
    measured = model.weights.get("bytes", 0) / GIB if not model.weights.get("missing") else 0
    # How far a sparse export is compressed depends on the weights, so its size tells nothing.
    is_compressed = (facts.quantisation or "").endswith("sc")
    ratio = measured / facts.weights_gib if measured and facts.weights_gib and not is_compressed else 1
    if differences:
        findings.error("recipe.model", f"{where} is not the model of {title}: it has {listed(differences)}", fix)
    elif not 1 / _MOST_SIZE_RATIO < ratio < _MOST_SIZE_RATIO:
        message = f"{where} holds {measured:.1f} GiB of weights, and {title} is for about {facts.weights_gib:g}"
        findings.warning("recipe.weights", message, fix)
    elif found in (None, _UNNAMED) and _is_other(named, facts):
        message = f"the name of {service.model} says {named}, and the quantisation of {title} is {facts.quantisation}"
        findings.warning("recipe.weights", message, fix)


def shape_differences(facts: ModelFacts, model: Model) -> list[str]:
    ours, theirs = _shape(Model({CONFIG: facts.config})), _shape(model)
    known = (what for what in ours if ours[what] is not None and theirs[what] is not None)
    return [f"{what} {theirs[what]} in place of {ours[what]}" for what in known if ours[what] != theirs[what]]


def _shape(model: Model) -> dict[str, int | None]:
    return {
        "layers": model.layers,
        "hidden size": model.size("hidden_size"),
        "attention heads": model.heads,
        "KV heads": None if model.has_mla else model.kv_heads,
        "experts": 0 if model.is_dense else model.experts,
        "index_topk": (model.size("index_topk") or 0) if model.has_mla else None,
    }


def _is_other(found: str | None, facts: ModelFacts) -> bool:
    """Whether a quantisation is certainly not the recipe's. An unnamed export may be of any quantised type."""
    wanted = facts.quantisation
    return bool(found and wanted and found != wanted and (found != _UNNAMED or wanted == UNQUANTISED))


def _quantisation(model: Model) -> str | None:
    """A model is named after its fewest bits: a W4A8 export has W8A8 layers too. None: the files do not tell."""
    names = [*(scheme.name for scheme in quantisation.schemes(model)), *model.description_files]
    names += [str(model.config.get(key)) for key in ("quantize", "moe_quantize")]
    types = re.findall(r"(w(\d+)a(\d+)(?:sc|s(?![a-z]))?)", str(names).lower())
    if types:
        # Each has its name, its weights' bits and its inputs' bits. With equal bits, the longer name says more.
        return str(min(types, key=lambda found: (float(found[1]), float(found[2]), -len(found[0])))[0])
    if quantisation.is_from_modelslim(model):
        return _UNNAMED
    # An export for Ascend may keep the config.json of its original, so only its other files tell.
    return (quantisation.method(model) or UNQUANTISED) if model.weights.get("shards") else None
