"""What one service's gateway does with requests."""

import json
import time

from ansible_collections.npufleet.ascend.plugins.module_utils._gateway import state as states
from ansible_collections.npufleet.ascend.plugins.module_utils._gateway.rotation import files_of

from ..planning import vllm
from .harness import until

BODY = b'{"model": "s"}'


def keyed(key, **gateway):
    return {"s": vllm(secret_env={"VLLM_API_KEY": key}, gateway=gateway)}


def test_a_key_may_come_in_either_header_and_only_the_engines_key_goes_on(gateway, engine):
    one = engine("s", key="engine")
    gateway.configure(keyed("engine", api_keys=["a,b"]), {"s": [one.port]})
    tries = [
        {"x_api_key": "a,b"},
        {"Authorization": "Bearer a,b"},
        {"x_api_key": "a,b", "Authorization": "Bearer other"},
        {"x_api_key": "other", "Authorization": "Bearer a,b"},
        {"x_api_key": "a"},
        {"x_api_key": "engine"},
        {},
    ]
    assert [gateway.send("POST", "/v1/messages", BODY, **headers).status for headers in tries] == [200] * 4 + [401] * 3
    assert gateway.send("GET", "/v1/models/qwen").status == 401
    assert [(s.headers["Authorization"], s.headers["x-api-key"]) for s in one.seen] == [("Bearer engine", None)] * 4


def test_an_engine_that_checks_the_key_itself_gets_it_as_a_bearer_token(gateway, engine):
    one = engine("s")
    gateway.configure(keyed("engine"), {"s": [one.port]})
    for headers in ({"x_api_key": "k"}, {"x_api_key": "k", "Authorization": "Bearer own"}, {}):
        assert gateway.send("POST", "/v1/messages/count_tokens", BODY, **headers).status == 200
    assert [seen.headers["Authorization"] for seen in one.seen] == ["Bearer k", "Bearer own", None]


def test_one_model_can_be_read_and_its_name_leads_to_no_other_route(gateway, engine):
    names = ["qwen", "Qwen/Qwen2.5-7B", "Qwen%2FQwen2.5-7B", "/data/qwen", "%E5%8D%83%E9%97%AE", "c++"]
    climbs = ["../../stopService", "a/../../../stopService", "%2e%2e/x", ".%2E%2fx", "%252e%252e/x", "%zz/../x", ".."]
    one = engine("s")
    gateway.configure({"s": vllm()}, {"s": [one.port]})
    assert {gateway.send("GET", f"/v1/models/{name}").status for name in names} == {200}
    assert {gateway.send("GET", f"/v1/models/{name}").status for name in [*climbs, "a%00/../x"]} == {404}
    assert gateway.send("DELETE", "/v1/models/qwen").status == 404
    assert [seen.path for seen in one.seen] == [f"/v1/models/{name}" for name in names]


def test_a_request_whose_body_comes_late_is_tried_on_another_replica(gateway, engine):
    def late_body():
        time.sleep(0.2)
        yield BODY

    bad, good = engine("s", hangs_up=True), engine("s")
    gateway.configure({"s": vllm()}, {"s": [bad.port, good.port]})
    replies = [gateway.send("POST", "/v1/completions", late_body(), Content_Length=str(len(BODY))) for _ in range(4)]
    assert [reply.status for reply in replies] == [200] * 4 and bad.seen and len(good.seen) == 4


def test_each_replica_gets_the_key_that_it_takes(gateway, engine):
    engines = [engine("s", key="first") for _ in range(3)]
    ports = {"s": [one.port for one in engines]}
    gateway.configure(keyed("first", api_keys=["g"]), ports)
    for one, key in zip(engines, ("second", "third")):
        one.key = key
        gateway.configure(keyed(key, api_keys=["g"]), ports)
    replies = [gateway.chat("s", "g") for _ in range(60)]
    assert {reply.status for reply in replies} == {200} and len({reply.body for reply in replies}) == 3

    engines[0].is_healthy = engines[1].is_healthy = False
    until(lambda: gateway.metrics()['replicas{model="s"}'] == 1)
    assert {gateway.chat("s", "g").status for _ in range(20)} == {gateway.send("GET", "/health").status} == {200}


def test_without_its_exporter_haproxy_still_tells_the_number_of_replicas(gateway, engine):
    gateway.configure({"s": vllm()}, {"s": [engine("s").port]})
    assert b"haproxy_process_uptime_seconds" in gateway.send("GET", "/health?format=prometheus").body
    config = gateway.directory / "haproxy.cfg"
    config.write_text(config.read_text().replace("feature(PROMEX)", "feature(ABSENT)"))
    page = gateway.load().send("GET", "/health?format=prometheus").body
    assert page.endswith(b'\nhaproxy_backend_active_servers{proxy="replicas"} 1\n')


def test_a_prometheus_that_may_not_read_the_metrics_gets_an_empty_page(gateway, engine):
    gateway.configure({"s": vllm(gateway={"metrics": False})}, {"s": [engine("s").port]})
    reply = gateway.send("GET", "/health?format=prometheus")
    assert (reply.status, reply.body) == (200, b"")


def test_after_many_rotations_each_replica_gets_its_key_and_no_file_keeps_an_old_one(gateway, engine):
    keys = [f"s3cret-{number}" for number in range(6)]
    engines = [engine("s", key=keys[0]) for _ in range(5)]
    ports = {"s": [one.port for one in engines]}
    gateway.configure(keyed(keys[0], api_keys=["cl1ent"]), ports)
    for one, key in zip(engines[1:], keys[1:]):
        one.key = key
        gateway.configure(keyed(key, api_keys=["cl1ent"]), ports)
    replies = [gateway.chat("s", "cl1ent") for _ in range(20)]
    assert {reply.status for reply in replies} == {200} and len({reply.body for reply in replies}) == 5

    gateway.configure(keyed(keys[5], api_keys=["cl1ent"]), ports)
    for key, one in zip(list(gateway.state["replicas"]), engines):
        route = gateway.state["replicas"][key]
        gateway.state = states.without_old_keys(states.with_routes(gateway.state, (), [key]), ())
        assert one.key in json.dumps(gateway.state), "its update may still fail"
        one.key = keys[5]
        gateway.state = states.without_old_keys(states.with_routes(gateway.state, [route], ()), ())
    assert {gateway.write().chat("s", "cl1ent").status, gateway.chat("s", "cl1ent").status} == {200}
    kept = json.dumps([gateway.state, files_of(gateway.state)])
    assert [key for key in (*keys, "cl1ent") if key in kept] == [keys[5]]


def test_a_body_of_any_size_or_kind_reaches_the_engine(gateway, engine):
    one = engine("s")
    gateway.configure({"s": vllm()}, {"s": [one.port]})
    huge = json.dumps({"prompt": "x" * (33 << 20), "model": "s"}).encode()
    bodies = [huge, iter([huge]), '{"model": "s"}'.encode("utf-16"), b'{"model": "a", "model": "s"}']
    assert [gateway.send("POST", "/generate", body).status for body in bodies] == [200] * 4
    assert gateway.chat("unknown").data == {"error": "no such model"}
