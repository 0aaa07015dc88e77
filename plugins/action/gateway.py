from __future__ import annotations

from typing import Any

from ansible.errors import AnsibleConnectionFailure

from ..plugin_utils._jobs.gateway_results import silence
from ..plugin_utils._plain import to_plain
from ..plugin_utils._registered import reason
from . import generation, image


class ActionModule(generation.ActionModule, image.ActionModule):
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        try:
            result, brought = super().run(tmp, task_vars), []
            while result.get("needs_image") and result["needs_image"] not in brought:
                brought.append(result["needs_image"])
                problem = self._bring_image(to_plain(result["needs_image"]), task_vars)
                result = (
                    {"failed": True, "msg": f"{result['msg']}: {problem}"} if problem else super().run(tmp, task_vars)
                )
            return result
        except AnsibleConnectionFailure as error:
            return silence(error)

    def _bring_image(self, need: dict[str, str], task_vars: Any) -> str | None:
        """Returns why it could not be brought."""
        source = to_plain(task_vars["__plan_inventory"]["gateway_images"].get(need["service"], {}))
        archive = source.get("archive") and not source["archive"]["problem"] and source["archive"]
        if not archive and not source.get("may_pull"):
            return "it is not on the host, and may not be pulled; save it into the service's image_archive"
        result = self.bring({**source, **need, "archive": archive or None, "searches": {}}, task_vars)
        return "; ".join(result["failures"].values()) if "failures" in result else reason(result)

    def _sealed(self, task_vars: Any) -> Any:
        return task_vars["__plan_inventory"]["sealed_for_gateways"] if "sync" in self._task.args["step"] else None
