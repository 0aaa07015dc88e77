"""Tells how a model's weights are quantised, in the names of Huawei's ModelSlim, whatever tool made them."""

from __future__ import annotations

import re
from typing import NamedTuple

from ...module_utils._npu.hardware import FAMILIES
from .model import Model, ModelJson, as_size

# These families compute in 16-bit floats and in integers. FP8, FP4 and the MX formats came with Ascend 950.
WITHOUT_FP8 = [name for name, family in FAMILIES.items() if not family.has_fp8]

# The MX formats have one scale for this many weights.
_MX_GROUP_SIZE = 32
# Methods that directories are named after, as in Qwen3-32B-AWQ.
_METHODS_IN_NAMES = r"(?<![a-z0-9])(awq|gptq|gguf|nvfp4|fp8|bnb)(?![a-z])"


class Scheme(NamedTuple):
    name: str
    # True for the routed experts, False for the other layers, None where it is not known which.
    of_experts: bool | None

    @property
    def is_float(self) -> bool:
        return needs_fp8_chip(self.name)

    @property
    def bits(self) -> int | None:
        return bits_in(self.name)


def needs_fp8_chip(name: str) -> bool:
    return bool(re.search(r"(?i)fp[48]|mxfp|hif8", name))


def bits_in(name: str) -> int | None:
    match = re.search(r"(?i)w(4|8)a\d", name) or re.search(r"(?i)(?:int|fp)(4|8)", name)
    return int(match[1]) if match else None


def method(model: Model) -> str:
    """Returns the quant_method of config.json. ModelSlim's exports have none."""
    name = str(model.quantisation.get("quant_method") or "").strip().lower()
    is_mxfp8 = name == "modelopt" and "MXFP8" in str(model.quantisation.get("quant_algo"))
    return "modelopt_mxfp8" if is_mxfp8 else name.replace("compressed_tensors", "compressed-tensors")


def is_from_modelslim(model: Model) -> bool:
    described = model.description
    return bool(model.description_files or described["model_type"] or described["experts"] or described["others"])


def schemes(model: Model) -> list[Scheme]:
    """Lists the ways in which the model's files say that its layers are quantised."""
    described = model.description
    if described["experts"] or described["others"]:
        return [
            *(Scheme(name, of_experts=True) for name in described["experts"]),
            *(Scheme(name, of_experts=False) for name in described["others"]),
        ]
    groups = [group for group in _groups(model) if "input_activations" in group]
    # A group's targets are patterns of layers' names. Only a MoE model's sole group is sure to cover the experts.
    of_experts = None
    if model.is_dense:
        of_experts = False
    elif model.experts and len(groups) == 1:
        of_experts = True
    return [Scheme(name, of_experts) for name in map(_scheme_of, groups) if name]


def group_bits(model: Model) -> list[int]:
    """Lists the bits of a weight in each group of a compressed-tensors config."""
    return [bits for group in _groups(model) if (bits := as_size(group["weights"].get("num_bits"))) and bits <= 16]


def group_size(model: Model) -> int | None:
    sections = (model.quantisation, *(group["weights"] for group in _groups(model)))
    return next(filter(None, (as_size(section.get("group_size")) for section in sections)), None)


def _groups(model: Model) -> list[ModelJson]:
    groups = model.quantisation.get("config_groups")
    found = groups.values() if isinstance(groups, dict) else ()
    return [group for group in found if isinstance(group, dict) and isinstance(group.get("weights"), dict)]


def _scheme_of(group: ModelJson) -> str | None:
    """Returns ModelSlim's name for a group of a compressed-tensors config."""
    weights, inputs = group["weights"], group["input_activations"]
    inputs = inputs if isinstance(inputs, dict) else {}
    bits, input_bits = as_size(weights.get("num_bits")), as_size(inputs.get("num_bits")) or 16
    if not bits:
        return None
    if weights.get("type") != "float":
        is_dynamic = input_bits < 16 and (inputs.get("dynamic") or bits < 8)
        return f"W{bits}A{input_bits}{'_DYNAMIC' if is_dynamic else ''}"
    if as_size(weights.get("group_size")) == _MX_GROUP_SIZE:
        if bits == 8:
            return "W8A8_MXFP8"
        return "W4A4_MXFP4" if input_bits == 4 else "W4A8_MXFP"
    return "W8A8FP8_DYNAMIC" if bits == 8 else "NVFP4"


def named_in(directory: str) -> str:
    """Returns the quantisation that a directory's name suggests, in upper case for a type and lower for a method."""
    name = directory.rpartition("/")[2].lower()
    match = re.search(r"mxfp[48]?", name) or re.search(r"w\d+a\d+(sc?(?![a-z])|-?fp8)?", name)
    if match:
        return match[0].upper()
    match = re.search(_METHODS_IN_NAMES, name)
    return match[0] if match and "bf16" not in name else ""
