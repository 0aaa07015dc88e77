from __future__ import annotations

from typing import Any

from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..module_utils._containers.pulling import COPY_NAME
from ..plugin_utils._inventory.images import registry_of
from ..plugin_utils._plain import to_plain


class ActionModule(ActionBase):
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        whole: dict[str, Any] = {"changed": False, "diff": [], "ids": {}, "images": {}, "failures": {}}
        for order in to_plain(self._task.args["images"]):
            result = self.bring(order, task_vars)
            if "ids" not in result:
                return result
            whole.update({key: {**whole[key], **result[key]} for key in ("ids", "images", "failures")})
            whole.update(changed=whole["changed"] or result["changed"], diff=[*whole["diff"], *result["diff"]])
        return whole

    def bring(self, order: dict[str, Any], task_vars: Any) -> dict[str, Any]:
        # Added here and not in the task, whose arguments may be printed.
        login = task_vars["__plan_inventory"]["sealed_logins"].get(registry_of(order["name"]))

        def call(**more: Any) -> dict[str, Any]:
            arguments = {"images": [order], "login": login, **more}
            return dict(self._execute_module("npufleet.ascend.image", arguments, task_vars=task_vars))

        if not order["archive"] or self._task.check_mode:
            return call()
        directory = self._make_tmp_path()
        try:
            copy = self._connection._shell.join_path(directory, COPY_NAME)
            room = call(copy=copy)
            if room.get("failures", True):
                return room
            size = order["archive"]["bytes"] / 2**30
            Display().display(f"[{self._task.delegate_to or task_vars['inventory_hostname']}] copying {size:.1f} GiB")
            self._transfer_file(order["archive"]["path"], copy)
            return call(copy=copy)
        finally:
            self._remove_tmp_path(directory)
