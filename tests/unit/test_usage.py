"""usage.yml, on directories as the gateways' workers write them."""

import csv
import json
from datetime import datetime, timezone

import pytest
from ansible_collections.npufleet.ascend.plugins.module_utils._gateway import counts
from ansible_collections.npufleet.ascend.plugins.plugin_utils._jobs.planning import first_stage
from ansible_collections.npufleet.ascend.plugins.plugin_utils._jobs.secrets import secrets_by_host

from ..planning import inventory_of, vllm
from .hosts_in_memory import UNREACHABLE
from .stages import context_of, run_stages

TODAY = str(datetime.now(timezone.utc).date())
ENDPOINT = "ascend-gateway..default.ascend_endpoint"


def write(directory, name, requests, team="search", model="qwen"):
    (directory / name).parent.mkdir(parents=True, exist_ok=True)
    numbers = {"requests": requests, "input_tokens": 100 * requests, "output_tokens": 10 * requests}
    (directory / name).write_text("".join(f"{number} {kind} {team} {model}\n" for kind, number in numbers.items()))


@pytest.fixture
def usage(tmp_path, monkeypatch):
    def answer(call):
        monkeypatch.setattr(counts, "REMOVED", tmp_path / call.host / "removed")
        if not (tmp_path / call.host).exists():
            return UNREACHABLE
        asked = tmp_path / call.host, call.request["usage"]
        reply = {"usage": counts.usage_of(*asked), "gateway_hosts": counts.hosts_known_since(*asked)}
        return json.loads(json.dumps(reply))

    def run(file="usage.json", services=None, **settings):
        def read():
            given = {
                f"ascend_{name}": value for name, value in {**settings, "usage_file": str(tmp_path / file)}.items()
            }
            return inventory_of(services or {"s": vllm()}, 1, {"ascend_gateway": ["gw-1", "gw-2"]}, **given)

        end = run_stages(first_stage("usage", read(), ["npu-01"]), context_of(read, ["npu-01"]), answer)
        end.written = (tmp_path / file).read_text() if (tmp_path / file).exists() else None
        return end

    return run


def test_the_sums_have_every_host_worker_and_removed_gateway_once(usage, tmp_path):
    first, second = (tmp_path / host / ENDPOINT / "worker" for host in ("gw-1", "gw-2"))
    for name, requests in (
        ("usage.{}.1", 2),
        ("synced/usage.{}.1", 1),
        ("synced/usage.{}.2", 4),
        ("usage.{}.1.new", 99),
    ):
        write(first, name.format(TODAY), requests)
    write(first, "usage.2020-01-01.1", 99)
    write(tmp_path / "gw-1/ascend-gateway..other.ascend_endpoint/worker", f"usage.{TODAY}.1", 99)
    write(second, f"usage.{TODAY}.1", 8)
    write(tmp_path / "gw-2/removed/ascend-gateway..default.s", f"usage.{TODAY}.1", 16)
    end = usage(services={"s": vllm(engine="none")})
    row = {"day": TODAY, "team": "search", "model": "qwen", "requests": 30, "input_tokens": 3000, "output_tokens": 300}
    assert end.errors == [] and json.loads(end.written) == {"format": 1, "rows": [row]}
    assert ["search", "qwen", "30", "3000", "300"] in [line.split() for line in end.summary.splitlines()]


def test_a_host_that_has_left_the_inventory_is_named_before_and_after_the_next_deploy(usage, tmp_path):
    for host in ("gw-1", "gw-2"):
        write(tmp_path / host / ENDPOINT / "worker", f"usage.{TODAY}.1", 1)
    gateway = tmp_path / "gw-1" / ENDPOINT
    earlier = inventory_of({"s": vllm()}, 1, {"ascend_gateway": ["gw-1", "gw-2", "gw-3"]}, ascend_endpoint={})
    (gateway / "conf").mkdir()
    config = gateway / "conf/haproxy.cfg"
    config.write_text(secrets_by_host(earlier)["gw-1"]["gateways"]["ascend_endpoint"]["files"]["haproxy.cfg"])
    assert json.loads(usage().written)["missing_hosts"] == ["gw-3"]

    config.unlink()
    (gateway / "worker/former-hosts").write_text("2020-01-01 gw-0\n")
    counts.note_former_hosts(gateway / "worker", ["gw-1", "gw-3"])
    end = usage()
    assert json.loads(end.written)["missing_hosts"] == ["gw-3"] and "usage.former_host" in end.summary
    assert json.loads(usage(since="2020-01-01").written)["missing_hosts"] == ["gw-0", "gw-3"]


def test_a_host_that_cannot_be_read_is_named(usage, tmp_path):
    write(tmp_path / "gw-1" / ENDPOINT / "worker", f"usage.{TODAY}.1", 1)
    end = usage()
    assert [(error.code, error.hosts) for error in end.errors] == [("host.unreachable", ("gw-2",))]
    assert json.loads(end.written)["missing_hosts"] == ["gw-2"] and "search" in end.summary


@pytest.mark.parametrize(
    ("period", "days"),
    [
        ({"since": "2026-01-31", "until": "2026/2/1"}, ["2026-01-31", "2026-02-01"]),
        ({"since": 20260201}, ["2026-02-01", "2026-02-28", "2026-03-01"]),
        ({"until": " 2026-02 "}, ["2026-02-01", "2026-02-28"]),
    ],
)
def test_both_days_are_included(usage, tmp_path, period, days):
    for day in ("01-30", "01-31", "02-01", "02-28", "03-01"):
        write(tmp_path / "gw-1" / ENDPOINT / "worker", f"usage.2026-{day}.1", 1)
    assert [row["day"] for row in json.loads(usage(**period).written)["rows"]] == days


@pytest.mark.parametrize(
    "period", [{"since": "01/02/2026"}, {"until": "2026-02-30"}, {"since": "2026-02-02", "until": "2026-02-01"}]
)
def test_a_wrong_day_is_named_and_nothing_is_written(usage, period):
    end = usage(**period)
    assert len(end.errors) == 1 and f"ascend_{next(iter(period))}" in end.errors[0].message and end.written is None


def test_names_stay_text_in_the_csv(usage, tmp_path):
    write(tmp_path / "gw-1" / ENDPOINT / "worker", f"usage.{TODAY}.1", 1, "%E7%A0%94%2C%22a", "%3D1%2B1")
    rows = list(csv.reader(usage("Usage.CSV").written.splitlines()))
    assert rows[0][:3] == ["day", "team", "model"] and rows[1:] == [[TODAY, '研,"a', "'=1+1", "1", "100", "10"]]
