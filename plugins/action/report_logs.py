from __future__ import annotations

from pathlib import Path
from typing import Any

from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..plugin_utils._plain import to_plain
from ..plugin_utils._registered import results_of
from ..plugin_utils._reports.logs import report


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        arguments = to_plain(self._task.args)
        results = results_of(task_vars, arguments["hosts"], "__serve_logs")
        files, text, problems = report({host: result for host, (result,) in results.items()})
        Display().display(f"\n{text}\n")
        try:
            directory = Path(arguments["directory"]).expanduser().absolute()
            for name, content in files.items():
                (directory / name).parent.mkdir(parents=True, exist_ok=True)
                (directory / name).write_text(content, encoding="utf-8")
            Display().display(f"The logs are in {directory}")
        except (OSError, RuntimeError) as error:
            problems.append(f"cannot write to ascend_logs_dir: {error}")
        return {"failed": True, "msg": "; ".join(problems)} if problems else {"changed": False}
