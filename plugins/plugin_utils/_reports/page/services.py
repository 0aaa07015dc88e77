"""Draws each service: its endpoints, memory budgets and replicas."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from ..._planner import memory
from ..._planner.memory import Budget
from ..._planner.plan import Plan, Replica
from ..._words import counted, id_ranges
from ..console import sizes_of
from .badges import Palette, state_badge
from .markup import Html, folded, joined, tag
from .replicas import Share, Shown, ranks, worst_first

# A longer table of replicas starts folded.
_MOST_OPEN = 8


def draw_services(plan: Plan, replicas: Iterable[Shown], palette: Palette) -> Html | None:
    by_service: dict[str, list[Shown]] = {name: [] for name in palette.numbers}
    for replica in replicas:
        by_service[replica.service].append(replica)
    cards = [_card(plan, name, own, palette) for name, own in by_service.items()]
    return tag("section", tag("h2", "Services"), *cards, id="services") if cards else None


def _card(plan: Plan, name: str, replicas: Sequence[Shown], palette: Palette) -> Html:
    service, counts = plan.inventory.services.get(name), Counter(replica.standing for replica in replicas)
    states = (state_badge(standing, counts[standing]) for standing in sorted(counts, key=worst_first))
    head = tag("h3", palette.letter(name), tag("span", name), *states)
    facts = {}
    if name not in plan.services:
        why = "It cannot be planned: see the findings." if name in plan.inventory.services else "Not in the inventory."
        facts["Plan"] = joined(why)
    if service:
        facts["Model"] = joined(service.served_name, " ", tag("code.quiet", service.model))
        facts["Engine"] = joined(service.engine.name)
        if name in plan.services:
            facts["Gateways" if service.gateway else "Endpoints"] = _urls(plan.endpoints(name), 3)
    if images := list(dict.fromkeys(image for replica in replicas for image in replica.images)):
        facts["Images" if len(images) > 1 else "Image"] = folded([tag("code.url", image) for image in images], 3)
    listing = tag("dl", *(joined(tag("dt", term), tag("dd", value)) for term, value in facts.items()))
    about = tag("div.about", listing, tag("div", *_budgets(replicas)))
    return tag(f"article.service.{palette.style(name)}", head, about, _table(replicas) if replicas else None)


def _urls(urls: Sequence[str], most: int) -> Html:
    return folded([tag("code.url", url) for url in urls], most) if urls else tag("span.quiet", "none")


def _budgets(replicas: Sequence[Shown]) -> Iterator[Html]:
    """One for each role, unless its replicas differ."""
    planned = [shown.planned for shown in replicas if shown.planned]
    known = {(one.role, *one.memory.as_data().values()): (one.role, one.memory) for one in planned if one.memory}
    drawn = [_budget(role, budget, _verdict(budget)) for role, budget in known.values()]
    if not drawn:
        estimates = {one.role: budget for one in reversed(planned) if (budget := _estimate(one))}
        drawn = [_budget(role, budget, None) for role, budget in reversed(estimates.items())]
    yield from drawn
    if planned and not drawn:
        yield tag("p.quiet", "No memory budget, since the size of the weights is not known. State weights_gib.")


def _estimate(replica: Replica) -> Budget | None:
    """A run that starts nothing does not measure the weights. Their config is enough to draw them, not to judge."""
    layout, demand = replica.layout, replica.members[0].launch.demand
    return demand and memory.budget(replace(layout, model=replace(layout.model, from_host=False)), demand)


def _verdict(budget: Budget) -> Html | None:
    if budget.fits or not budget.demand.is_binding:
        return None
    return tag("span.state.bad", "✕ does not fit") if budget.cannot_fit else tag("span.state.busy", "! tight")


def _budget(role: str, budget: Budget, verdict: Html | None) -> Html:
    data = budget.as_data()
    weights, cache, limit = data["weights_gib"], data["cache_gib"], data["budget_gib"]
    whole = max(budget.device_gib, weights + cache)
    parts = {"weights": weights, "cache": cache, "room": max(limit - weights - cache, 0)}
    meter = tag(
        "div.meter",
        *(tag(f"i.{part}", style=f"width:{gib / whole:.1%}") for part, gib in parts.items()),
        tag("i.limit", style=f"left:{limit / whole:.1%}"),
    )
    tokens, longest = f" for {data['context']:,} tokens" if data["context"] else "", data["longest_context"]
    key = tag(
        "p.key",
        tag("span", tag("i.weights"), f"{weights} GiB weights ({data['weights_from']})"),
        tag("span", tag("i.cache"), f"{cache} GiB KV cache{tokens}") if cache else None,
        None if longest is None else tag("span", f"longest context {longest:,}"),
    )
    title = tag("b", "Memory of one device" if role == "mixed" else f"Memory of one {role} device")
    return tag("div.budget", tag("p", title, f" · budget {limit} of {data['device_gib']:g} GiB ", verdict), meter, key)


def _table(replicas: Sequence[Shown]) -> Html:
    images_differ = len({image for replica in replicas for image in replica.images}) > 1
    head = tag("tr", *(tag("th", title) for title in ("Replica", "State", "Sizes", "Host, devices, ranks", "URL")))
    table = tag(
        "table", tag("thead", head), tag("tbody", *(_table_row(replica, images_differ) for replica in replicas))
    )
    return tag("details", tag("summary", counted(len(replicas), "replica")), table, open=len(replicas) <= _MOST_OPEN)


def _table_row(replica: Shown, shows_image: bool) -> Html:
    cells = (
        joined(replica.name, *(tag("div.quiet", image) for image in replica.images if shows_image)),
        joined(state_badge(replica.standing), " ", replica.note),
        sizes_of(replica.planned) if replica.planned else "",
        folded([_share(share) for share in replica.shares], 4),
        _urls(replica.endpoints, 1),
    )
    return joined(tag("tr", *(tag("td", cell) for cell in cells)), "\n")


def _share(share: Share) -> Html:
    where = f" {id_ranges(share.devices)} · r{ranks(share.first_rank, len(share.devices))}"
    return tag("div", share.host, tag("span.quiet", where) if share.devices else None)
