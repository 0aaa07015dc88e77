from __future__ import annotations

import hashlib
import json
import tempfile
import time
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..module_utils._weights.copy import CopyError, amount, as_problem
from ..plugin_utils._plain import to_plain
from ..plugin_utils._printing import printable
from ..plugin_utils._registered import reason
from ..plugin_utils._state.runs import has_ended
from ..plugin_utils._weights.chunks import pack
from ..plugin_utils._weights.progress import order_for, outcome_of, unpacked

_PROGRESS_SECONDS = 10


class ActionModule(ActionBase):
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        self._variables, self._host, self._said_at = task_vars, task_vars["inventory_hostname"], 0.0
        self._facts: dict[str, Any] = {}
        read = task_vars["__plan_inventory"]
        state, self._run = unpacked(to_plain(task_vars["__weights_round"]["state"])), to_plain(read["run"])
        self._order = order_for(state, self._host)
        self._total = sum(self._order["manifest"][name][0] for name in self._order["wanted"])
        # The sealed secrets hold a random seed, so both ends get a ticket that is stored nowhere.
        self._ticket = hashlib.sha256(f"{read['sealed'][self._host]} {state['round']}".encode()).hexdigest()
        try:
            outcome = self._take_part(to_plain(self._task.args["part"]))
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)
        return {"changed": bool(outcome.get("changed")), "outcome": outcome, **self._facts}

    def _take_part(self, part: str) -> dict[str, Any]:
        step = self._order["step"]
        if step == "push":
            return self._push()
        if step != "receive":
            return self._call(step)
        if part == "listen":
            return self._call("listen")
        listening = outcome_of(to_plain(self._variables["__weights_listening"]))
        if "port" not in listening:
            return listening
        if part == "remote":
            return self._call("send", directory=self._order["from"], port=listening["port"])
        sending = outcome_of(to_plain(self._variables["__weights_remote"]))
        outcome = self._call("wait", seconds=_PROGRESS_SECONDS, cancel="sending" not in sending)
        return outcome if "sending" in sending or "done" in outcome else dict(sending, kind="link")

    def _push(self) -> dict[str, Any]:
        outcome = self._call("take")
        while outcome.get("ranges"):
            self._show_progress(sum(length for _, _, length in outcome["ranges"]))
            directory = self._connection._shell.tmpdir or self._make_tmp_path()
            remote = self._connection._shell.join_path(directory, "parcel")
            try:
                with tempfile.NamedTemporaryFile(dir=constants.DEFAULT_LOCAL_TMP) as parcel:
                    ranges = pack(Path(self._order["from"]), outcome["ranges"], self._total, parcel)
                    self._transfer_file(parcel.name, remote)
            except (CopyError, OSError) as error:
                return dict(as_problem(error), problem=f"on the controller: {error}")
            except AnsibleError as error:
                return {"problem": f"cannot put a parcel into {directory}: {reason({'msg': error})}", "kind": "link"}
            outcome = self._call("take", parcel=remote, ranges=ranges)
        return outcome

    def _call(self, step: str, **more: Any) -> dict[str, Any]:
        """Again and again while the host is busy. A worker whose controller was killed stops."""
        arguments = {
            "order": json.dumps({**self._order, **more, "step": step, "run": self._run["id"]}),
            "ticket": self._ticket,
        }
        while not has_ended(self._run):
            result = self._execute_module(module_args=arguments, task_vars=self._variables)
            self._facts.update({key: result[key] for key in ("ansible_facts",) if key in result})
            outcome = outcome_of(to_plain(result))
            if not outcome.get("busy"):
                return dict(outcome)
            self._show_progress(outcome.get("left"))
        return {"problem": "the run was ended", "kind": "host"}

    def _show_progress(self, left: int | None) -> None:
        if time.monotonic() - self._said_at >= _PROGRESS_SECONDS:
            self._said_at = time.monotonic()
            done = "waiting for another run's copy to end"
            if left is not None:
                done = f"{amount(self._total - left)} of {amount(self._total)}" + ("" if left else ", verifying")
            Display().display(printable(f"[{self._host}] {self._order['directory']}: {done}"))
