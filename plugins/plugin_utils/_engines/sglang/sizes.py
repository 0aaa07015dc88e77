"""Translates between `parallel` and SGLang's sizes, whose --tp-size counts the attention dp and cp ranks too."""

from __future__ import annotations

from ....module_utils._findings import Findings
from ..._inventory import values
from ..._inventory.command_line import Options
from ..._inventory.service import Service
from ..._planner.layout import Layout
from .options import SIZE_FLAGS, TABLE

_ATTENTION_DP_SIZE_FROM = (1, 0, 0)


def meant_by(options: Options) -> Options:
    """Returns the `parallel` that SGLang's size flags describe. Bad values are skipped; `read_options` reports them."""
    parsed = {name: values.or_none(parser, options.get(name)) for name, parser in SIZE_FLAGS.items()}
    given = {name: value for name, value in parsed.items() if value is not None}
    attention_dp = given.get("attn-dp-size") or (given.get("dp-size", 1) if given.get("enable-dp-attention") else 1)
    meant = {
        "tp": given.get("tp-size") and max(given["tp-size"] // attention_dp // given.get("attn-cp-size", 1), 1),
        "dp": attention_dp if attention_dp > 1 else given.get("dp-size"),
        "cp": given.get("attn-cp-size"),
        "ep": given["ep-size"] > 1 if "ep-size" in given else None,
    }
    return {key: size for key, size in meant.items() if size is not None}


def copies(layout: Layout, service: Service) -> int:
    """Returns how many whole copies of the model the server runs: 1 where dp applies only to attention."""
    options = service.options
    if options.get("enable-dp-attention") or options.get("attn-dp-size", 1) > 1:
        return 1
    is_asked_for = "dp-size" in options or options.get("enable-dp-attention") is False
    return layout.sizes["dp"] if is_asked_for or (layout.model.is_dense and layout.nodes == 1) else 1


def has_attention_dp(layout: Layout, service: Service) -> bool:
    return layout.sizes["dp"] > copies(layout, service)


def tp_size(layout: Layout, service: Service) -> int:
    return layout.world // layout.sizes["pp"] // copies(layout, service)


def ep_size(layout: Layout, service: Service) -> int:
    return int(service.options.get("ep-size", tp_size(layout, service))) if layout.sizes["ep"] else 1


def as_flags(layout: Layout, service: Service) -> Options:
    dp, in_attention = layout.sizes["dp"], has_attention_dp(layout, service)
    by_own_flag = in_attention and service.version >= _ATTENTION_DP_SIZE_FROM
    above_one = {
        "attn-dp-size" if by_own_flag else "dp-size": dp,
        "pp-size": layout.sizes["pp"],
        "attn-cp-size": layout.sizes["cp"],
        "ep-size": ep_size(layout, service),
    }
    return {
        "tp-size": tp_size(layout, service),
        **{name: size for name, size in above_one.items() if size > 1},
        "enable-dp-attention": in_attention and not by_own_flag,
    }


def check(layout: Layout, service: Service, findings: Findings) -> None:
    given, whole = service.options, tp_size(layout, service)
    _check_against_flags(layout, service, findings)
    dp, pp = layout.sizes["dp"], layout.sizes["pp"]
    if copies(layout, service) > 1 and layout.nodes > 1:
        message = f"--dp-size {dp} without attention dp makes whole copies, which SGLang runs on one host only"
        findings.error("sglang.dp", message, "use replicas, or parallel.dp in place of the flag")
    elif has_attention_dp(layout, service) and layout.model.is_dense:
        message = f"dp {dp} becomes attention dp, which SGLang has for only some dense models"
        findings.warning("sglang.dp", message, "use replicas in place of dp")
    if layout.nodes % pp and pp % layout.nodes:
        message = f"SGLang cannot lay {pp} pipeline stages over {layout.nodes} hosts"
        findings.error("parallel.pp", message, "make one of pp and nodes a multiple of the other")
    if layout.sizes["cp"] > 1 and not TABLE.has("attn-cp-size", service.version):
        findings.error("args.version", f"{TABLE.release(service.version)} has no cp", "use a newer image")
    if whole % given.get("ep-size", 1):
        message = f"--ep-size {given['ep-size']} does not divide --tp-size {whole}"
        findings.error("parallel.ep", message, "remove it, and set ep: true")


def _check_against_flags(layout: Layout, service: Service, findings: Findings) -> None:
    given, whole = service.options, tp_size(layout, service)
    faults = [
        f"parallel.{key} is {layout.sizes[key]}, but the flags in args make it {size}"
        for key, size in meant_by(given).items()
        if key != "tp" and size != layout.sizes[key]
    ]
    if given.get("attn-dp-size", 1) > 1 and given.get("dp-size", 1) > 1:
        faults.append("--attn-dp-size and --dp-size exclude each other")
    if given.get("tp-size", whole) != whole:
        product = " x ".join(f"{key} {layout.sizes[key]}" for key in ("tp", "dp", "cp"))
        faults.append(f"--tp-size in args is {given['tp-size']}, but {product} makes it {whole}")
    for message in faults[:1]:
        fix = "give the sizes in parallel alone; SGLang's --tp-size includes attention dp and cp"
        findings.refuse("args.conflict", message, fix)
