"""Checks that a release and its chip can run the quantisation of the weights, the cache's type and the dtype."""

from __future__ import annotations

import re
from typing import NamedTuple

from ....module_utils._findings import Findings
from ..._inventory.service import Service
from ..._inventory.values import Version, version_text
from ..._planner import quantisation
from ..._planner.model import Model
from ..._planner.quantisation import WITHOUT_FP8, Scheme, needs_fp8_chip
from ..._planner.weights_size import widening
from ..._words import listed
from .options import NAMES, as_mapping

# The first release after those whose source these rules follow.
_UNREAD = (0, 36, 0)
_ANOTHER_EXPORT = "use a W8A8 export from Huawei's ModelSlim, or BF16"
_NEVER = (9999, 0, 0)


class _Since(NamedTuple):
    """The first release that runs a type in the routed experts, and in the other layers."""

    experts: Version
    others: Version


def _both(version: Version) -> _Since:
    return _Since(version, version)


# The platform's supported_quantization, with the first release of each.
_METHODS = {
    "ascend": (0, 7, 0),
    "compressed-tensors": (0, 12, 0),
    **dict.fromkeys(("fp8", "deepseek_v4_fp8"), (0, 21, 0)),
    **dict.fromkeys(("mxfp8", "modelopt_mxfp8"), (0, 27, 0)),
}
# The schemes that it registers. Before 0.9 they came from MindIE Turbo, which is not public.
_FIRST_WITH_SCHEMES = (0, 9, 0)
_SCHEMES = {
    "W8A8": _Since(_NEVER, (0, 7, 0)),
    "W8A8_DYNAMIC": _both((0, 7, 0)),
    "W4A8_DYNAMIC": _both((0, 9, 1)),
    "W4A4_FLATQUANT_DYNAMIC": _Since(_NEVER, (0, 11, 0)),
    "W4A16": _Since((0, 12, 0), _NEVER),
    "W8A8_MIX": _both((0, 12, 0)),
    "W8A16": _Since(_NEVER, (0, 13, 0)),
    "W8A8_MXFP8": _Since((0, 16, 0), (0, 13, 0)),
    "W4A4_DYNAMIC": _Since(_NEVER, (0, 14, 0)),
    "W4A4_MXFP4": _both((0, 19, 0)),
    "W4A4_MXFP4_FLATQUANT": _Since(_NEVER, (0, 20, 0)),
    "W4A8_MXFP": _both((0, 21, 0)),
    "W8A8FP8_DYNAMIC": _both((0, 22, 0)),
    "W4A16_MXFP4": _Since((0, 23, 0), _NEVER),
}
# By scheme that was removed: the first release that lacks it, and the first that may have it again.
_REMOVED = {
    Scheme("W4A8_DYNAMIC", False): ((0, 27, 0), (0, 31, 0)),
    Scheme("W8A8_MIX", True): ((0, 27, 0), _NEVER),
}
_OWN_SCHEMES_ON_310P = (0, 15, 0)
_SCHEMES_ON_310P = {
    "W8A8": _Since(_NEVER, (0, 15, 0)),
    "W8A8_DYNAMIC": _Since((0, 15, 0), (0, 18, 0)),
    **dict.fromkeys(("W8A8S", "W8A8SC"), _Since(_NEVER, (0, 16, 0))),
}
# A compressed-tensors config reaches fewer of the schemes, and some of them later.
_FROM_COMPRESSED_TENSORS = {
    **dict.fromkeys(("W8A8", "W8A8_DYNAMIC", "W4A16", "W8A8FP8_DYNAMIC"), (0, 12, 0)),
    "W4A8_DYNAMIC": (0, 15, 0),
    **dict.fromkeys(("W8A8_MXFP8", "W4A8_MXFP", "W4A4_MXFP4"), (0, 26, 0)),
}
# From the first of these to before the second, a chip without FP8 loads block FP8 with 16 bits.
_WIDENS_FP8 = ((0, 27, 0), (0, 35, 0))
# Before it, a model with sparse attention has its cache in the model's dtype, whatever the flag says.
_SPARSE_CACHE_TYPES = (0, 29, 0)
_PLAIN_CACHES = ("auto", "float16", "bfloat16")
_MORE_CACHES = {"turboquant_4bit_nc": (0, 31, 0)}
_NO_FLOAT16 = ("gemma2", "gemma3", "gemma3_text", "plamo2", "glm4")


def check(hardware: str, model: Model, service: Service, findings: Findings) -> None:
    doubt = _Doubt(findings, service.version >= _UNREAD)
    _check_weights(doubt, hardware, model, service)
    _check_cache(doubt, hardware, model, service)
    _check_dtype(hardware, model, service, findings)


class _Doubt(NamedTuple):
    """Reports an error, or only a warning if there is a doubt about the release or the weights."""

    findings: Findings
    exists: bool

    def also(self, doubt: object) -> _Doubt:
        return _Doubt(self.findings, self.exists or bool(doubt))

    def lacks(self, message: str, fix: str = _ANOTHER_EXPORT) -> None:
        (self.findings.warning if self.exists else self.findings.error)("model.quantization", message, fix)

    def lacks_fp8(self, message: str, fix: str = _ANOTHER_EXPORT) -> None:
        (self.findings.warning if self.exists else self.findings.error)("model.fp8", message, fix)


def _check_weights(doubt: _Doubt, hardware: str, model: Model, service: Service) -> None:
    asked, stated = str(service.options.get("quantization") or ""), quantisation.method(model)
    named = "" if model.weights.get("shards") and model.from_host else quantisation.named_in(service.model)
    # An operator's model_config may be the original's, and the weights a conversion.
    is_converted = stated and not model.from_host and (named.isupper() or "bf16" in service.model.lower())
    if asked not in ("", "ascend", "modelslim", "None"):
        _check_method(doubt, asked, f"--quantization is {asked}", hardware, model, service)
    if stated and stated != asked:
        of_original = is_converted or (asked == "ascend" and not model.from_host and stated == "fp8")
        subject = f"the weights are quantised with {stated}"
        _check_method(doubt.also(of_original), stated, subject, hardware, model, service)
    elif named.islower() and not asked and not model.config:
        _check_method(doubt.also(True), named, f"the model's name says {named}", hardware, model, service)
    schemes = quantisation.schemes(model)
    for scheme in schemes:
        _check_scheme(doubt.also(is_converted), scheme, stated == "compressed-tensors", hardware, service)
    if named.isupper() and not schemes:
        _check_named_type(doubt.also(True), named, hardware, model, service)


def _check_method(doubt: _Doubt, method: str, subject: str, hardware: str, model: Model, service: Service) -> None:
    first, release = _METHODS.get(method), _release(service)
    if method in ("fp8", "deepseek_v4_fp8") and hardware in WITHOUT_FP8:
        _check_fp8(doubt, subject, hardware, model, service)
    elif first and needs_fp8_chip(method) and hardware in WITHOUT_FP8:
        doubt.lacks_fp8(f"{subject}, which needs Ascend 950, and the hardware is {hardware}")
    elif first is None:
        known = listed((name for name, since in _METHODS.items() if since <= service.version), "and")
        doubt.lacks(f"{subject}, and {release} has only {known}")
    elif service.version < first:
        doubt.lacks(f"{subject}, which {release} lacks", f"use an image of {version_text(first)} or later")
    elif method == "compressed-tensors" and hardware == "310p":
        doubt.also(True).lacks(f"{subject}, and on 310P vllm-ascend reads only ModelSlim's exports")


def _check_fp8(doubt: _Doubt, subject: str, hardware: str, model: Model, service: Service) -> None:
    if _widens_fp8(hardware, model, service):
        message = f"{subject}, and {hardware} has no FP8: they are loaded with 16 bits, which takes twice the memory"
        doubt.also(True).lacks_fp8(message, "use a W8A8 export to save memory")
        return
    # A tag such as nightly-main is taken for the newest release, but may be a release that widens FP8 to 16 bits.
    is_guessed = service.version == service.engine.version_in(service.image) == service.engine.newest
    is_guessed = is_guessed and version_text(service.version).rpartition(".")[0] not in service.image
    message = f"{subject}, and {_release(service)} runs such FP8 weights only on Ascend 950, not on {hardware}"
    doubt.also(is_guessed).lacks_fp8(message)


def _widens_fp8(hardware: str, model: Model, service: Service) -> bool:
    settings = model.quantisation
    if quantisation.method(model) == "fp8":
        # A config without either key was cut short, and most FP8 weights are in blocks.
        in_blocks = bool(settings.get("weight_block_size")) or "activation_scheme" not in settings
    else:
        in_blocks = not model.config
    in_blocks = in_blocks and model.value("model_type") != "deepseek_v4"  # Its own FP8 method does not widen.
    return in_blocks and hardware in ("a2", "a3") and _WIDENS_FP8[0] <= service.version < _WIDENS_FP8[1]


def _check_scheme(doubt: _Doubt, scheme: Scheme, is_compressed_tensors: bool, hardware: str, service: Service) -> None:
    layers = {True: "experts", False: "linear layers", None: "weights"}[scheme.of_experts]
    subject = f"the {layers} are {scheme.name}{' in compressed-tensors' if is_compressed_tensors else ''}"
    if scheme.is_float and hardware in WITHOUT_FP8:
        doubt.lacks_fp8(f"{subject}, which needs Ascend 950, and the hardware is {hardware}")
        return
    on_310p = hardware == "310p" and (service.version >= _OWN_SCHEMES_ON_310P or scheme.name not in _SCHEMES)
    since = (_SCHEMES_ON_310P if on_310p else _SCHEMES).get(scheme.name, _both(_NEVER))
    first = min(since) if scheme.of_experts is None else since.experts if scheme.of_experts else since.others
    if is_compressed_tensors:
        first = max(first, _FROM_COMPRESSED_TENSORS.get(scheme.name, _NEVER))
    gone, back = _REMOVED.get(scheme, (_NEVER, _NEVER))
    is_unknown = scheme.name not in _SCHEMES and scheme.name not in _SCHEMES_ON_310P and not is_compressed_tensors
    # Static W8A8 had a scheme for experts until 0.12.
    doubt = doubt.also(is_unknown or service.version < ((0, 13, 0) if scheme.name == "W8A8" else _FIRST_WITH_SCHEMES))
    if gone <= service.version < back:
        doubt.lacks(f"{subject}, which {_release(service)} no longer runs", "use an image of 0.26, or a W8A8 export")
    elif service.version < first:
        fix = _ANOTHER_EXPORT if first == _NEVER else f"use an image of {version_text(first)} or later"
        doubt.lacks(f"{subject}, which {_release(service)} cannot run on {hardware}", fix)


def _check_named_type(doubt: _Doubt, named: str, hardware: str, model: Model, service: Service) -> None:
    """Judges a name such as Qwen3-32B-w8a16, which says neither the exact type nor which layers have it."""
    subject = f"the model's name says {named}"
    table = _SCHEMES_ON_310P if hardware == "310p" and service.version >= _OWN_SCHEMES_ON_310P else _SCHEMES
    firsts = [min(since) for name, since in table.items() if name.partition("_")[0] == named]
    is_judged = named == "W16A16" or (hardware == "310p" and model.experts)  # By the rules of 310P.
    if needs_fp8_chip(named):
        if hardware in WITHOUT_FP8:
            doubt.lacks_fp8(f"{subject}, which needs Ascend 950, and the hardware is {hardware}")
    elif service.version < min(firsts, default=_NEVER) and not is_judged:
        doubt.lacks(f"{subject}, which {_release(service)} cannot run on {hardware}")


def _check_cache(doubt: _Doubt, hardware: str, model: Model, service: Service) -> None:
    kind = str(service.options.get("kv-cache-dtype", "auto"))
    subject, fix = f"--kv-cache-dtype is {kind}", "remove it; for an 8-bit cache, use an export with C8"
    if NAMES.lacks("kv-cache-dtype", kind, service.version):  # names.py has reported it.
        return
    if kind not in _PLAIN_CACHES and _ignores_cache_type(model, service):
        doubt.also(True).lacks(f"{subject}, which {_release(service)} ignores for sparse attention", "remove it")
    elif needs_fp8_chip(kind) and hardware in WITHOUT_FP8:
        # Without its config, it is not known whether vLLM ignores the flag for this model.
        may_be_sparse = not model.config and re.search(r"(?i)v3\.2|v4|glm-?5", service.model)
        doubt.also(may_be_sparse).lacks_fp8(f"{subject}, which needs Ascend 950, and the hardware is {hardware}", fix)
    elif re.search(r"turboquant|per_token_head|nvfp4", kind) and service.version < _MORE_CACHES.get(kind, _NEVER):
        doubt.also(True).lacks(f"{subject}, for which {_release(service)} has no attention kernel", fix)


def _ignores_cache_type(model: Model, service: Service) -> bool:
    return model.has_sparse_attention and service.version < _SPARSE_CACHE_TYPES


def _check_dtype(hardware: str, model: Model, service: Service, findings: Findings) -> None:
    options = service.options
    given = options.get("dtype", "float16" if hardware == "310p" else "auto")
    dtype = {"auto": model.dtype, "half": "float16", "float": "float32"}.get(given, given)
    if dtype == "float16" and given != "auto" and model.config.get("model_type") in _NO_FLOAT16:
        fix = "use bfloat16, which needs A2 or A3"
        findings.error("model.dtype", f"vLLM refuses float16 for {model.config['model_type']}", fix)
    schemes, named = quantisation.schemes(model), quantisation.named_in(service.model)
    is_quantised = options.get("quantization") in ("ascend", "compressed-tensors") or bool(schemes)
    if is_quantised and dtype == "float32" and given != "auto":
        findings.error("model.dtype", "vllm-ascend has no float32 with quantised weights", "use bfloat16")
    if hardware == "310p":
        flags = [flag for flag in ("kv-cache-dtype", "mamba-ssm-cache-dtype") if options.get(flag) == "bfloat16"]
        for flag in [*flags, *(["dtype"] if (given, dtype) == ("auto", "bfloat16") else [])]:
            findings.warning("model.dtype", f"--{flag} gives bfloat16, which 310P lacks", f"use --{flag} float16")
        return
    types = [scheme.name for scheme in schemes] or [named or ("W8A8" if is_quantised else "")]
    # An export's scales suit the dtype that it was made from, and dynamic scales take the dtype of the run.
    has_scales = any("A8" in name and (model.dtype != "float16" or "DYNAMIC" in name) for name in types)
    if dtype == "float16" and has_scales:
        message = "with float16, the scales of the quantised weights are likely to be of a type that CANN refuses"
        findings.warning("model.dtype", message, "use --dtype bfloat16")
    cache = options.get("kv-cache-dtype")
    if {cache, dtype} == {"float16", "bfloat16"} and not _ignores_cache_type(model, service):
        message = f"--kv-cache-dtype is {cache} and the model runs in {dtype}, but attention needs one type for both"
        findings.warning("model.dtype", message, "remove --kv-cache-dtype")


def weights_factor(hardware: str, model: Model, service: Service) -> float:
    """Returns how much larger the weights are on the device than in their files."""
    if service.options.get("dtype") in ("float", "float32"):
        return 2
    is_fp8 = quantisation.method(model) == "fp8" and not quantisation.named_in(service.model).isupper()
    return widening(model) if is_fp8 and _widens_fp8(hardware, model, service) else 1


def cache_bytes_per_value(model: Model, service: Service) -> float:
    options = service.options
    kind = "auto" if _ignores_cache_type(model, service) else str(options.get("kv-cache-dtype"))
    switches = as_mapping(options, "additional-config").items()
    # The switch with `li` in its name is for the indexer's small cache alone.
    is_switched = any(value and "c8" in name and "_li_" not in name for name, value in switches)
    if re.search(r"fp4|[34]bit|k3v4", kind):
        return 0.5
    if "8" in kind or is_switched or re.search(r"(?i)a\d[-_]?c8", service.model):
        return 1
    return 4 if options.get("dtype") in ("float", "float32") else 2


def _release(service: Service) -> str:
    return f"vllm-ascend {version_text(service.version)}"
