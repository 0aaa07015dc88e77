DOCUMENTATION = """
name: simulated
short_description: Answer the collection's modules at once, as a healthy host would
description: The answers that differ by host are in the directory that SIMULATED_HOSTS names.
author: The npufleet.ascend maintainers
extends_documentation_fragment: [connection_pipelining]
options:
  host:
    description: The host's name.
    vars: [{name: inventory_hostname}]
"""

import json  # noqa: E402
import os  # noqa: E402
import re  # noqa: E402
from pathlib import Path  # noqa: E402

from ansible.plugins.connection import ConnectionBase  # noqa: E402


class Connection(ConnectionBase):
    transport = "simulated"
    has_pipelining = True

    def _connect(self):
        self._connected = True
        return self

    def exec_command(self, cmd, in_data=None, sudoable=True):
        payload = (in_data or b"").decode()
        module = re.search(r"npufleet\.ascend\.plugins\.modules\.(\w+)", payload)[1]
        answers = json.loads(Path(os.environ["SIMULATED_HOSTS"], f"{self.get_option('host')}.json").read_text())
        ready = {name: {"state": "ready", "detail": ""} for name in re.findall(r'"replica": ?"([^"]+)"', payload)}
        answer = answers.get(module, {"changed": True, "problems": {}, "logs": {}, "replicas": ready})
        return 0, json.dumps(answer).encode(), b""

    def put_file(self, in_path, out_path):
        raise NotImplementedError("modules are pipelined")

    def fetch_file(self, in_path, out_path):
        raise NotImplementedError("nothing is fetched")

    def close(self):
        self._connected = False
