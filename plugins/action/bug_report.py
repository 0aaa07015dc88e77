from __future__ import annotations

import platform
from typing import Any

from ansible.plugins.action import ActionBase
from ansible.release import __version__
from ansible.utils.display import Display

from ..plugin_utils._inventory.snapshot import Snapshot
from ..plugin_utils._registered import at_path, results_of
from ..plugin_utils._reports.bug_report.report import Case
from ..plugin_utils._reports.bug_report.version import collection_version


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        hosts = task_vars["ansible_play_hosts_all"]
        results = results_of(task_vars, hosts, "__bug_report_observed", "__bug_report_collected")
        case = Case(
            Snapshot.from_text(at_path(task_vars, "__bug_report_inventory.snapshot")),
            observed={host: observed for host, (observed, _) in results.items()},
            collected={host: collected for host, (_, collected) in results.items()},
        )
        if self._task.args["step"] == "order":
            return {"changed": False, "orders": case.orders()}
        versions = {
            "collection": collection_version(),
            "ansible-core": __version__,
            "python": platform.python_version(),
        }
        text = case.text(versions)
        try:
            path = case.path().expanduser().absolute()
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        except (OSError, RuntimeError) as error:
            return {"failed": True, "msg": f"cannot write to ascend_logs_dir: {error}"}
        Display().display(f"\nThe report is {path}\nRead it before you send it: logs can hold what no mask knows of.\n")
        return {"changed": False}
