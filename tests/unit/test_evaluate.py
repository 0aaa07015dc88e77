import json
import re

import pytest
from ansible_collections.npufleet.ascend.plugins.module_utils._load.json_checks import fits
from ansible_collections.npufleet.ascend.plugins.module_utils._load.messages import CHECK_NAMES
from ansible_collections.npufleet.ascend.plugins.plugin_utils._inventory.requests_file import read_requests
from ansible_collections.npufleet.ascend.plugins.plugin_utils._inventory.values import BadValue
from ansible_collections.npufleet.ascend.plugins.plugin_utils._reports.evaluate import upper_bound
from jsonschema import Draft202012Validator

from ..planning import ROOT, vllm
from .answering import KEY, PARSERS, play, replica

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
TOOLS = ["tool_call", "tool_call_streamed", "tool_calls_at_once", "tool_call_in_long_prompt"]


@pytest.fixture
def evaluate(tmp_path):
    def run(*members, service=None, **asked):
        settings = {"ascend_evaluate": {"samples": 10, **asked}, "ascend_evaluate_file": str(tmp_path / "counts.json")}
        run = play("evaluate", *members, service=service, **settings)
        run.file = json.loads((tmp_path / "counts.json").read_text())
        run.rows = {row.pop("check"): row for row in run.file["services"].get("s", ())}
        return run

    return run


@pytest.mark.parametrize(
    "habits",
    [{}, {"chunk_tokens": 4, "engine": "SGLang"}, {"reasons": "always"}],
    ids=["plain", "speculative", "reasons"],
)
def test_a_sound_service_passes_every_check(evaluate, habits):
    with replica(argv=PARSERS, **habits) as member:
        run = evaluate(member)
    assert run.rows == {name: {"passed": 10, "failed": 0, "errors": 0} for name in CHECK_NAMES[:-2]}
    assert run.findings == [] and "25.9%" in run.text and run.file["format"] == 1


@pytest.mark.parametrize(
    ("fault", "check", "why", "code"),
    [
        ("no_call_id", "tool_call_streamed", "a tool call with no id", "evaluate.errors"),
        ("no_call_type", "tool_call", "a tool call with no type", "evaluate.errors"),
        ("no_call_name", "tool_call_streamed", "a tool call with no name", "evaluate.errors"),
        ("no_arguments", "tool_call", "a tool call with no arguments", "evaluate.errors"),
        ("cut_arguments", "tool_call_streamed", "arguments are not JSON", "evaluate.errors"),
        ("merged_calls", "tool_calls_at_once", "right when it comes whole, but streamed", "evaluate.errors"),
        ("crash_in_call", "tool_call_streamed", "broke off.*list index", "evaluate.errors"),
        ("long_tool_request", "tool_call_in_long_prompt", "arguments are not JSON", "evaluate.errors"),
        ("broken_json", "json_schema", "is not JSON", "evaluate.errors"),
        ("leaked_reasoning", "reasoning", "reasoning in its content", "evaluate.errors"),
        ("stale_turn", "turns", "marker of the turn before", "evaluate.wrong"),
        ("repetition", "long_answer", "repeats itself", "evaluate.wrong"),
    ],
)
def test_each_reported_fault_is_found_at_a_rate(evaluate, fault, check, why, code):
    with replica(argv=PARSERS, faults=f"{fault}=0.3", seed=1, chunk_tokens=3) as member:
        run = evaluate(member, checks=check, samples=20)
    assert 0 < run.rows[check]["failed"] < 20 and [finding["code"] for finding in run.findings] == [code]
    assert re.search(f"{check} on s-npu-1-0: the answer .*{why}", run.text), run.text


def test_a_weak_model_has_rates_and_no_errors(evaluate):
    with replica(argv=PARSERS, faults="wrong=1") as member:
        run = evaluate(member)
    assert run.errors == [] and run.rows["tool_call"] == {"passed": 0, "failed": 10, "errors": 0}


@pytest.mark.parametrize(
    ("engine", "why"), [("vLLM", "requires --enable-auto-tool-choice"), ("SGLang", "calls no tool")]
)
def test_what_the_service_is_not_set_up_for_is_left_out(evaluate, engine, why):
    with replica(engine=engine, reasons="hybrid") as member:
        run = evaluate(member)
    assert run.file["left_out"] == {"s": ["reasoning", *TOOLS]} and why in run.text and run.findings == []


@pytest.mark.parametrize(("status", "errors"), [(400, []), (500, ["evaluate.errors"])])
def test_a_base_model_refuses_a_chat_and_a_broken_server_fails_it(evaluate, status, errors):
    with replica(route=lambda request: "chat" in request.path and request.reply(status)) as member:
        run = evaluate(member, checks="plain_answer,turns")
    assert run.errors == errors and run.rows["plain_answer"]["passed"] == 10


def test_long_prompts_are_made_to_fit_the_context(evaluate):
    with replica(route=lambda request: len(request.body) > 9000 and request.reply(400, "too long")) as member:
        run = evaluate(member, checks="long_prompt")
    assert run.rows["long_prompt"]["passed"] == 10 and "about 2000 tokens" in run.text


def test_embedding_has_its_own_check(evaluate):
    with replica("embed") as member:
        assert evaluate(member, service=vllm(task="embed")).rows == {
            "ranking": {"passed": 10, "failed": 0, "errors": 0}
        }


def test_the_bad_replica_is_named_and_a_lost_host_costs_only_its_share(evaluate):
    with replica() as good, replica(bad_answer=f"{'!' * 20} {KEY}") as bad:
        run = evaluate(good, bad, None, checks="plain_answer", samples=9)
    assert run.rows["plain_answer"] == {"passed": 3, "failed": 3, "errors": 3} and KEY not in run.text
    blamed = {finding["code"]: finding["hosts"] for finding in run.findings}
    assert blamed == {"evaluate.errors": ["npu-2"], "evaluate.failed": ["npu-3"]}


def test_a_seed_gives_the_same_questions(evaluate):
    def questions(seed):
        bodies = set()
        with replica(route=lambda request: bool(bodies.add(request.body))) as member:
            evaluate(member, checks="turns", samples=3, seed=seed)
        return bodies

    assert questions(1) == questions(1) != questions(2)


@pytest.mark.parametrize("show_text", [False, True])
def test_own_requests_are_named_by_line_and_quoted_only_when_asked(evaluate, tmp_path, show_text):
    tool = {"type": "function", "function": {"name": "send", "parameters": {"properties": {"to": {"type": "string"}}}}}
    call = {"messages": [{"role": "user", "content": 'Send it to "private person".'}], "tools": [tool]}
    (tmp_path / "own.jsonl").write_text(f'"private question"\n\n{json.dumps(call)}\n{{"input": "for another task"}}\n')
    with replica(argv=PARSERS, faults="no_call_id=1") as member:
        asked = {"checks": "own_requests", "requests_file": str(tmp_path / "own.jsonl"), "show_text": show_text}
        run = evaluate(member, member, **asked)
    assert run.rows == {"own_requests": {"passed": 1, "failed": 1, "errors": 1}} and "to line 3 has a tool" in run.text
    assert ("private" in run.text) == show_text and "private" not in f"{run.sent} {run.findings} {run.file}"


MESSAGES = [{"role": "user", "content": "你好\u2028!"}]
LINE = json.dumps({"messages": MESSAGES}, ensure_ascii=False)


@pytest.mark.parametrize(
    "content",
    [
        f"{LINE}\n{LINE}".encode(),
        f"\r\n{LINE}  \r\n\r\n# a note\r\n{LINE},\r\n".encode("utf-8-sig"),
        f"{LINE}\r\n{LINE}\r\n".encode("utf-16"),
        f"{LINE}\n".encode("utf-8-sig") * 2,
        json.dumps([{"messages": MESSAGES}] * 2, indent=2).encode(),
        json.dumps({"messages": MESSAGES}, indent=2).encode() * 2,
        *(
            f"{json.dumps(request)}\n".encode() * 2
            for request in (
                [{**MESSAGES[0], "role": " User"}],
                MESSAGES[0]["content"],
                {"custom_id": "1", "url": "/v1/chat/completions", "body": {"model": "gpt", "messages": MESSAGES}},
                {"messages": [*MESSAGES, {"role": "assistant", "content": "Hi"}], "tools": None},
                {"id": 7, "conversations": [{"from": "human", "value": "你好\u2028!"}, {"from": "gpt", "value": "Hi"}]},
            )
        ),
    ],
    ids=range(11),
)
def test_a_file_as_people_save_it(tmp_path, content):
    (tmp_path / "own").write_bytes(content)
    assert [request["body"] for request in read_requests(str(tmp_path / "own"))] == [{"messages": MESSAGES}] * 2


@pytest.mark.parametrize(
    ("content", "why"),
    [
        (f'{LINE}\n\n{{"messages": "private\n{LINE}\n'.encode(), "used: line 3 is not JSON$"),
        (f'{LINE}\r\n{{"text": "private"}}\r\n7'.encode(), "line 2 has no messages.* and line 3 is no request"),
        (b'{"messages": [{"content": "private"}]}', "line 1 has a message without a role"),
        (b'{"messages": [{"role": "user"}]}', "line 1 has a message without content"),
        (b'{"prompt": "a", "max_tokens": "private"}', "line 1 has a max_tokens that is no whole number"),
        (b'"a"\n' + LINE.encode("gb18030"), "line 2 is not UTF-8"),
        (b"[" * 100_000, "line 1 is not JSON"),
        (b"\n", "holds no request"),
        (b'{"input":"a"}\n' * 100_001, "more than 100000"),
    ],
    ids=range(9),
)
def test_a_bad_line_is_named_by_its_number_alone(tmp_path, content, why):
    (tmp_path / "own").write_bytes(content)
    with pytest.raises(BadValue) as raised:
        read_requests(str(tmp_path / "own"))
    assert re.search(why, raised.value.message) and "private" not in raised.value.message


def test_schemas_are_judged_as_the_jsonschema_library_judges_them():
    number = {"type": "integer"}
    schemas = [
        *({"type": name} for name in ("integer", "number", "boolean", "string", "array", "object", ["string", "null"])),
        {"enum": ["a", 2]},
        {"anyOf": [number, {"type": "null"}]},
        {"type": "array", "items": number},
        {"properties": {"a": number}, "required": ["a"]},
        {"properties": {"a": number}, "additionalProperties": False},
    ]
    values = [None, True, 2, 2.0, 2.5, "a", "b", [], [2], ["a"], {}, {"a": 2}, {"a": "a"}, {"a": 2, "b": 2}]
    for schema in schemas:
        assert [fits(value, schema) for value in values] == [*map(Draft202012Validator(schema).is_valid, values)]


@pytest.mark.parametrize(("failed", "asked", "bound"), [(0, 300, 0.00994), (1, 10, 0.39416), (5, 5, 1)])
def test_the_bound_is_that_of_clopper_and_pearson(failed, asked, bound):
    assert upper_bound(failed, asked) == pytest.approx(bound, abs=1e-5)


def test_the_manual_has_every_check():
    assert [name for name in CHECK_NAMES if f"| `{name}` |" not in (ROOT / "docs/evaluate.md").read_text()] == []
