"""Clients that stream through the lab's gateway while a test does something to the fleet."""

import json
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from .planning import ROOT

GATEWAY, ENDPOINT = "http://192.0.2.10:9000", "http://192.0.2.10:8080"
# On a gateway host, this prints how many servers are in rotation.
SERVERS = "cat /var/lib/npufleet-ascend/.gateways/*/conf/haproxy.cfg | grep -c '^    server' || true"
# On a gateway host, this makes another image of the same HAProxy.
NEXT_IMAGE = "docker commit --pause=false $(docker ps -lq) haproxy:next"
# Each answer takes about two seconds, so that every drain and reload meets streams in flight.
SLOW = {"STANDIN_TOKEN_SECONDS": 0.15}
# The gate takes a minute or two at that pace. A test that is about drains alone leaves it out.
UNGATED = {"gate": False}


class Traffic:
    def __init__(self, directory):
        self.key_file, self.stop_file = Path(directory, "key"), Path(directory, "stop")
        self.outcomes = []

    def use_key(self, key):
        self.key_file.with_suffix(".new").write_text(key)
        self.key_file.with_suffix(".new").replace(self.key_file)

    @property
    def problems(self):
        assert len(self.outcomes) > 5
        return [outcome for outcome in self.outcomes if outcome["problem"]]


@contextmanager
def streaming(lab, model="s", key="none", url=GATEWAY):
    with tempfile.TemporaryDirectory() as directory:
        traffic = Traffic(directory)
        traffic.use_key(key)
        script = ROOT / "tests/streaming_client.py"
        with lab.background("run", "python", script, url, model, traffic.key_file, traffic.stop_file) as client:
            assert client.stdout.readline() == "started\n"
            yield traffic
            traffic.stop_file.touch()
            traffic.outcomes = json.loads(client.stdout.read())


def status_of(lab, url, *options):
    return lab.call("run", "curl", "-s", "-m", "10", "-o", "/dev/null", "-w", "%{http_code}", *options, url).text


def seconds_until(condition, limit):
    began = time.monotonic()
    while not condition():
        assert time.monotonic() - began < limit, f"it did not happen within {limit} s"
        time.sleep(0.3)
    return time.monotonic() - began
