from __future__ import annotations

import json
from typing import Any

from ansible import constants
from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..module_utils._host.commands import HostError
from ..module_utils._weights.messages import Order, Result
from ..plugin_utils._plain import to_plain
from ..plugin_utils._printing import printable
from ..plugin_utils._registered import reason
from ..plugin_utils._state.runs import has_ended
from ..plugin_utils._weights.host_steps import HostSteps, result_of
from ..plugin_utils._weights.state import unpacked


class ActionModule(ActionBase):
    local_tmp: str = constants.DEFAULT_LOCAL_TMP

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        host, read = task_vars["inventory_hostname"], task_vars["__plan_inventory"]
        self._variables, self._run, self._facts = task_vars, to_plain(read["run"]), dict[str, Any]()
        progress, part = unpacked(to_plain(task_vars["__weights_round"]["state"])), self._task.args["part"]
        # The encrypted secrets hold a random seed.
        steps = HostSteps(progress, host, self._run["id"], read["sealed"][host], self, _say)
        listening, sent = (result_of(to_plain(task_vars.get(f"__weights_{n}", {}))) for n in ("listening", "remote"))
        try:
            if part == "listen":
                result = steps.listen()
            else:
                result = steps.on_peer(listening) if part == "remote" else steps.on_host(listening, sent)
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)
        return {"changed": bool(result.get("changed")), "outcome": result, **self._facts}

    def call(self, order: Order, ticket: str) -> Result:
        if has_ended(self._run):  # Ansible's workers outlive a controller that was killed.
            return {"problem": "the run was ended", "kind": "host"}
        arguments = {"order": json.dumps(order), "ticket": ticket}
        result = self._execute_module(module_args=arguments, task_vars=self._variables)
        self._facts.update({key: result[key] for key in ("ansible_facts",) if key in result})
        return result_of(to_plain(result))

    def upload(self, path: str) -> str:
        directory = self._connection._shell.tmpdir or self._make_tmp_path()
        remote: str = self._connection._shell.join_path(directory, "chunk")
        try:
            self._transfer_file(path, remote)
        except AnsibleError as error:
            raise HostError(f"cannot put a chunk into {directory}: {reason({'msg': error})}") from error
        return remote


def _say(text: str) -> None:
    Display().display(printable(text))
