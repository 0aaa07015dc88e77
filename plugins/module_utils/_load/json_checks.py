"""The checks of what programs read: tool calls and JSON. An operator's own requests are held to the same rules."""

from __future__ import annotations

import json
from itertools import product
from random import Random
from typing import Any, Mapping, Sequence

from . import checks
from .checks import MALFORMED, PASSED, UNUSED, WRONG, Check, Outcome, ServedModel
from .client import Reply, ToolCall
from .messages import EMBEDDINGS, RERANK, TOOL_PARSER, OwnRequest

_CALL_TOKENS, _OWN_REQUEST_TOKENS = 96, 1024
# Rare failures were reported with this many tools in a request. Each takes about 100 tokens.
_MOST_TOOLS, _TOKENS_IN_A_TOOL = 85, 100
_OTHER_VERBS = ("count", "weigh", "inspect", "label", "insure", "repair", "return", "reserve", "discard")
_TYPES: dict[str, tuple[type, ...]] = {
    "object": (dict,),
    "array": (list,),
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "null": (type(None),),
}
_ORDER = {
    "type": "object",
    "properties": {"product_name": {"type": "string"}, "quantity": {"type": "integer"}, "city": {"type": "string"}},
    "required": ["product_name", "quantity", "city"],
    "additionalProperties": False,
}
_PLACE = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}


def _tool(name: str, description: str, parameters: Mapping[str, Any]) -> dict[str, Any]:
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


_TOOLS = (
    _tool("get_weather", "Gets today's weather in a city.", _PLACE),
    _tool("order_goods", "Orders a quantity of a product for the store in a city.", _ORDER),
)
_OTHER_TOOLS = [
    _tool(f"{verb}_{things}", f"Asks the staff in a city to {verb} the {things} that their store has.", _PLACE)
    for verb, things in product(_OTHER_VERBS, checks.THINGS)
]


def tool_call(model: ServedModel, chance: Random) -> Outcome:
    return _ask_for_calls(model, _orders(chance, 1), stream=False)


def tool_call_streamed(model: ServedModel, chance: Random) -> Outcome:
    return _ask_for_calls(model, _orders(chance, 1), stream=True)


def tool_calls_at_once(model: ServedModel, chance: Random) -> Outcome:
    """A parser for streams may fail where two calls meet in a chunk, so the same question is asked both ways."""
    orders = _orders(chance, 2)
    whole = _ask_for_calls(model, orders, stream=False)
    if whole.kind != PASSED:
        return whole
    streamed = _ask_for_calls(model, orders, stream=True)
    return streamed._replace(why=f"is right when it comes whole, but streamed it {streamed.why}")


def tool_call_in_long_prompt(model: ServedModel, chance: Random) -> Outcome:
    if not model.input_tokens:
        return Outcome(UNUSED, "cannot be had, since no long chat prompt is taken")
    # Up to a third of the prompt is tools. A tenth is left for what the template says about them.
    count = min(_MOST_TOOLS - len(_TOOLS), model.input_tokens // 3 // _TOKENS_IN_A_TOOL)
    text = " ".join(checks.filler(chance, model.input_tokens * 9 // 10 - (count + len(_TOOLS)) * _TOKENS_IN_A_TOOL))
    tools = [*_TOOLS, *chance.sample(_OTHER_TOOLS, count)]
    chance.shuffle(tools)
    return _ask_for_calls(model, _orders(chance, 1), chance.random() < 0.5, tools, f"{text}\n\n")


def json_schema(model: ServedModel, chance: Random) -> Outcome:
    """The prompt does not name the keys. So an answer without them shows a server that ignores the schema."""
    (order,) = _orders(chance, 1)
    form = {"type": "json_schema", "json_schema": {"name": "order", "schema": _ORDER}}
    prompt = f"Write this as JSON. {_sentence(order)}"
    reply = model.ask(prompt, _CALL_TOKENS, response_format=form, stream=chance.random() < 0.5)
    if "product_name" not in reply.content:
        return checks.fault_in_text(reply) or Outcome(UNUSED, "ignores response_format", reply.content)
    fault = _fault_in_json(reply, _ORDER)
    if fault or _same(json.loads(reply.content), order):
        return fault or Outcome(PASSED)
    return Outcome(WRONG, f"does not say {json.dumps(order)}", reply.content)


def own_request(request: OwnRequest, shows_text: bool) -> Check:
    """Nobody has said what the right answer is. So it passes if a client could use it."""
    path, body = request["path"], request["body"]

    def judge(reply: Reply) -> Outcome | None:
        if path in (EMBEDDINGS, RERANK):
            return checks.fault_in_numbers(reply, path)
        if reply.calls:
            return _fault_in_calls(reply, body.get("tools") or ())
        form = body.get("response_format")
        if not reply.problem and _under(form, "type") in ("json_object", "json_schema"):
            return _fault_in_json(reply, _under(_under(form, "json_schema"), "schema"))
        return checks.fault_in_any_answer(reply) if reply.text else checks.fault_in_text(reply)

    def ask(model: ServedModel, __: Random) -> Outcome:
        has_limit = path in (EMBEDDINGS, RERANK) or body.get("max_tokens") or body.get("max_completion_tokens")
        reply = model.server.send(path, body if has_limit else {**body, "max_tokens": _OWN_REQUEST_TOKENS})
        if reply.is_refusal and not has_limit:  # Our limit may not fit the context.
            reply = model.server.send(path, body)
        fault = judge(reply)
        if fault is None:
            return Outcome(PASSED)
        return Outcome(fault.kind, f"to line {request['line']} {fault.why}", fault.answer if shows_text else "")

    return ask


def _orders(chance: Random, count: int) -> list[dict[str, Any]]:
    return [
        {"product_name": things, "quantity": chance.randint(2, 999), "city": chance.choice(checks.CITIES)}
        for things in chance.sample(checks.THINGS, count)
    ]


def _sentence(order: Mapping[str, Any]) -> str:
    return 'Order {quantity} "{product_name}" for the store in "{city}".'.format(**order)


def _same(given: object, order: Mapping[str, Any]) -> bool:
    return all(str(_under(given, key)).lower() == str(value).lower() for key, value in order.items())


def _ask_for_calls(
    model: ServedModel,
    orders: Sequence[Mapping[str, Any]],
    stream: bool,
    tools: Sequence[Mapping[str, Any]] = _TOOLS,
    preamble: str = "",
) -> Outcome:
    prompt = preamble + " ".join(map(_sentence, orders))
    reply = model.ask(prompt, _CALL_TOKENS * len(orders), tools=tools, tool_choice="auto", stream=stream)
    if not reply.calls:
        kind = WRONG if TOOL_PARSER in model.parsers else UNUSED
        return checks.fault_in_text(reply) or Outcome(kind, "calls no tool", reply.content)
    fault = _fault_in_calls(reply, tools)
    if fault:
        return fault
    given = [json.loads(call.arguments) for call in reply.calls if call.name == "order_goods"]
    if len(reply.calls) == len(orders) and all(any(_same(one, order) for one in given) for order in orders):
        return Outcome(PASSED)
    return Outcome(WRONG, f"does not call order_goods with {json.dumps(orders)}", _shown(reply.calls))


def _fault_in_calls(reply: Reply, tools: Sequence[object]) -> Outcome | None:
    """The server's parser answers for the form of a call, and the model for its choice of tool and arguments."""
    functions = [_under(tool, "function") for tool in tools]
    schemas = {str(_under(function, "name")): _under(function, "parameters") for function in functions}
    shown = _shown(reply.calls)
    if reply.finish_reason == "length":
        return Outcome(WRONG, "reaches its limit of tokens in the middle of its calls", shown)
    for call in reply.calls:
        missing = [field for field, value in call._asdict().items() if not value]
        if missing:
            return Outcome(MALFORMED, f"has a tool call with no {' and no '.join(missing)}", shown)
        try:
            arguments = json.loads(call.arguments)
        except ValueError:
            return Outcome(MALFORMED, "has a tool call whose arguments are not JSON", shown)
        if call.name not in schemas:
            return Outcome(WRONG, "calls a tool that was not offered", shown)
        if not fits(arguments, schemas[call.name]):
            return Outcome(WRONG, "has a tool call whose arguments do not fit the schema", shown)
    if len({call.id for call in reply.calls}) < len(reply.calls):
        return Outcome(MALFORMED, "has two tool calls with the same id", shown)
    return None


def _fault_in_json(reply: Reply, schema: object) -> Outcome | None:
    """The server promises the form here, unless the model does not come to an end."""
    if reply.finish_reason == "length":
        return Outcome(WRONG, "reaches its limit of tokens before its JSON ends", reply.content)
    try:
        is_fitting = fits(json.loads(reply.content), schema)
    except ValueError:
        return Outcome(MALFORMED, "is not JSON", reply.content)
    return None if is_fitting else Outcome(MALFORMED, "does not fit the schema", reply.content)


def fits(value: object, schema: object) -> bool:
    """Knows the keywords of JSON Schema that tools commonly use, and takes any other as met. Hosts have no library."""
    if not isinstance(schema, dict):
        return schema is not False
    names = schema.get("type") if isinstance(schema.get("type"), list) else [schema.get("type")]
    types = [kind for name in names or () for kind in _TYPES.get(str(name), ())]
    is_whole_float = isinstance(value, float) and value.is_integer() and int in types
    if types and type(value) not in types and not is_whole_float:
        return False
    if isinstance(schema.get("enum"), list) and value not in schema["enum"]:
        return False
    if isinstance(schema.get("anyOf"), list) and not any(fits(value, option) for option in schema["anyOf"]):
        return False
    if isinstance(value, list):
        return all(fits(item, schema.get("items")) for item in value)
    if not isinstance(value, dict):
        return True
    required = schema["required"] if isinstance(schema.get("required"), list) else ()
    known = schema["properties"] if isinstance(schema.get("properties"), dict) else {}
    other = None if "patternProperties" in schema else schema.get("additionalProperties")
    return all(str(key) in value for key in required) and all(fits(value[key], known.get(key, other)) for key in value)


def _under(value: object, key: str) -> Any:
    return value.get(key) if isinstance(value, dict) else None


def _shown(calls: Sequence[ToolCall]) -> str:
    return "; ".join(f"{call.name}({call.arguments})" for call in calls)
