"""For each finding of the endpoint: an inventory that raises it, and one like it that does not."""

from ..planning import plan, vllm

TWO = {"a": vllm(devices="0-3", served_name="qwen", loras={"sql": "/sql"}), "b": vllm(devices="4-7")}


def with_endpoint(endpoint, services=TWO):
    return plan(services, 1, {"ascend_gateway": ["gw-1", "gw-2"]}, ascend_endpoint=endpoint)


def teams(*keys):
    return lambda: with_endpoint({"teams": {f"t{number}": {"keys": key} for number, key in enumerate(keys)}})


def shares(first, second, name="qwen"):
    services = {"a": {**TWO["a"], "traffic": first}, "b": {**TWO["b"], "served_name": name, "traffic": second}}
    return lambda: with_endpoint({}, services)


CASES = {
    "endpoint.traffic": (shares("10%", "80%"), shares("10%", "90%")),
    "endpoint.traffic_unused": (shares("10%", None, "other"), shares("10%", None)),
    "endpoint.model": (lambda: with_endpoint({"models": {"x": "c"}}), lambda: with_endpoint({"models": {"x": "a"}})),
    "endpoint.shared_key": (teams("k", "k"), teams("k", "l")),
}
