DOCUMENTATION = """
name: simulated
short_description: Answer a ping or the collection's module at once, as a healthy host would
description: The answers that differ by host are in the directory that SIMULATED_HOSTS names.
author: The npufleet.ascend maintainers
extends_documentation_fragment: [connection_pipelining]
options:
  host:
    description: The host's address, which tells the target of a delegated call from its carrier.
    vars: [{name: ansible_host}]
"""

import ast  # noqa: E402
import json  # noqa: E402
import os  # noqa: E402
import re  # noqa: E402
from pathlib import Path  # noqa: E402

from ansible.plugins.connection import ConnectionBase  # noqa: E402

CURRENT_DRIVER = {"changed": False, "version": "25.5.1", "is_current": True, "pending": []}


class Connection(ConnectionBase):
    transport = "simulated"
    has_pipelining = True

    def _connect(self):
        self._connected = True
        return self

    def exec_command(self, cmd, in_data=None, sudoable=True):
        request = re.search(r"""('\{"ANSIBLE_MODULE_ARGS".*')""", (in_data or b"").decode())[1]
        arguments = json.loads(ast.literal_eval(request))["ANSIBLE_MODULE_ARGS"]
        if "request" in arguments:
            answer = self._answer(json.loads(arguments["request"]))
        else:
            answer = CURRENT_DRIVER if "package" in arguments else {"ping": "pong"}
        return 0, json.dumps(answer).encode(), b""

    def _answer(self, request):
        if "orders" in request:
            one = {"state": "done", "detail": "", "changes": [], "logs": None, "baseline": None}
            done = [one] * len(request["orders"]["orders"])
            result = {"orders": {"results": done, "refused": {}, "other_locks": [], "unwritten": []}}
            return {"changed": bool(done), "result": json.dumps(result)}
        answers = json.loads(Path(os.environ["SIMULATED_HOSTS"], f"{self.get_option('host')}.json").read_text())
        if "ping" in request:
            pings = ({"device": order["device"], "address": order["addresses"][0]} for order in request["ping"])
            answers["ping"] = [{**ping, "reached": True, "said": ""} for ping in pings]
        kinds = [*request, *(["gateway_hosts"] if "usage" in request else [])]
        return {"changed": False, "result": json.dumps({kind: answers[kind] for kind in kinds})}

    def put_file(self, in_path, out_path):
        raise NotImplementedError("modules are pipelined")

    def fetch_file(self, in_path, out_path):
        raise NotImplementedError("nothing is fetched")

    def close(self):
        self._connected = False
