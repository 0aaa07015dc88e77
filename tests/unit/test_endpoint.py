import pytest

from ..planning import plan, vllm
from .endpoint_cases import TWO, with_endpoint
from .simulated_fleet import SimulatedFleet


def test_the_plan_file_has_its_urls_and_models_and_no_key():
    services = {**TWO, "b": {**TWO["b"], "served_name": "qwen"}}
    planned = with_endpoint({"models": {"chat": "a"}, "teams": {"t": {"keys": ["s3cret"]}}}, services)
    assert planned.errors == [] and "s3cret" not in planned.text + planned.decision.report
    assert planned.data["endpoint"] == {
        "urls": ["http://gw-1:8080", "http://gw-2:8080"],
        "models": {"chat": ["a"], "qwen": ["a", "b"], "sql": ["a"]},
    }
    assert plan(TWO).data["endpoint"] is None


@pytest.mark.parametrize(
    ("endpoint", "code", "words"),
    [
        ({"models": {"chat": "qwen"}}, "endpoint.model", "name the service: a"),
        ({"models": {"b": "a"}}, "endpoint.model", "different models"),
        ({"teams": {"t": {"keys": "k", "models": ["a"]}}}, "endpoint.model", "use its served name, qwen"),
        ({"teams": {"t": {"keys": "k", "models": "qwne"}}}, "endpoint.model", "qwen"),
        ({"teams": None}, "value.invalid", "add a team"),
        ({"teams": {"t": {"keys": "k", "max_concurrent": 0}}}, "value.range", "max_concurrent"),
        ({"teams": {"t": {"keys": ["two\nlines"]}}}, "value.invalid", "keys"),
        ({"team": {}}, "key.unknown", "teams"),
    ],
)
def test_a_mistake_is_named(endpoint, code, words):
    planned = with_endpoint(endpoint)
    assert planned.errors == [code] and words in planned.said(code)


def test_it_needs_a_host_and_a_free_port():
    assert plan(TWO, ascend_endpoint={}).errors == ["gateway.no_hosts"]
    assert set(with_endpoint({"port": 9000}, {"s": vllm(gateway={})}).errors) == {"port.conflict"}


def test_a_new_team_touches_no_engine():
    fleet = SimulatedFleet(2, gateways=2)
    assert fleet.play("deploy", TWO, ascend_endpoint={}).errors == []
    ordered = set()
    fleet.before_order = lambda host, order: ordered.add(host)
    run = fleet.play("deploy", TWO, ascend_endpoint={"teams": {"t": {"keys": "k"}}, "port": 8081})
    # The other hosts only write the change into the history.
    assert run.errors == [] and ordered == {"gw-1", "gw-2"}
