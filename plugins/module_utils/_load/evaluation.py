"""One server's share of evaluate.yml."""

from __future__ import annotations

from itertools import count
from typing import Callable, Sequence

from . import checks, json_checks, samples
from .checks import Check, Outcome, ServedModel
from .messages import CHAT, OWN_REQUESTS, CheckResult, Evaluation, OwnRequest, Questioning
from .worker import Tell

# Any model that generates text takes these.
_FOR_TEXT: dict[str, Check] = {"plain_answer": checks.plain_answer, "long_answer": checks.long_answer}
_FOR_CHAT: dict[str, Check] = {
    "turns": checks.turns,
    "long_prompt": checks.long_prompt,
    "reasoning": checks.reasoning,
    "json_schema": json_checks.json_schema,
    "tool_call": json_checks.tool_call,
    "tool_call_streamed": json_checks.tool_call_streamed,
    "tool_calls_at_once": json_checks.tool_calls_at_once,
    "tool_call_in_long_prompt": json_checks.tool_call_in_long_prompt,
}
_FOR_POOLING: dict[str, Check] = {"ranking": checks.ranking}


def evaluate(
    model: ServedModel,
    order: Questioning,
    own: Sequence[OwnRequest],
    shows_text: bool,
    quote: Callable[[str], str],
    tell: Tell,
) -> Evaluation:
    """`quote` makes a text fit to be shown."""
    model = model._replace(parsers=[*model.parsers, *order["parsers"]])
    suited = {**_FOR_TEXT, **_FOR_CHAT} if model.generates else _FOR_POOLING
    chosen = [name for name in suited if order["samples"] and name in (order["checks"] or suited)]
    if any("long_prompt" in name for name in chosen):
        model = checks.with_long_prompts(model, order["input_tokens"])

    def ask(name: str, questions: Sequence[tuple[Check, str]], before: int = 0) -> list[Outcome]:
        answers = count(before + 1)
        # A base model refuses a chat, and the check is left out. A server whose chat is broken has errors.
        asked = model._replace(path=CHAT) if name in _FOR_CHAT else model
        return samples.ask_all(asked, questions, order["concurrency"], lambda: tell(f"{name}, answer {next(answers)}"))

    def result(outcomes: Sequence[Outcome], left_out: str = "") -> CheckResult:
        example = samples.worst(outcomes)
        shown = quote(f"the answer {example.described()}") if example else ""
        return {"counts": samples.count(outcomes), "left_out": quote(left_out), "example": shown}

    results = {}
    for name in chosen:
        questions = [(suited[name], f"{order['seed']} {name} {number}") for number in range(order["samples"])]
        outcomes = ask(name, questions[: samples.TRIAL])
        if name != "plain_answer" and model.generates and samples.shows_no_feature(model, outcomes):
            sign = next(outcome for outcome in outcomes if outcome.kind != checks.DEGENERATE)
            why = sign.described() if sign.kind in checks.NO_ANSWER else sign.why
            results[name] = result(outcomes, f"the answer {why}")
        else:
            results[name] = result([*outcomes, *ask(name, questions[samples.TRIAL :], len(outcomes))])
    if own:
        results[OWN_REQUESTS] = result(ask(OWN_REQUESTS, [(json_checks.own_request(r, shows_text), "") for r in own]))
    return {"checks": results, "input_tokens": model.input_tokens}
