from __future__ import annotations

import shlex
from typing import Any

from ansible.plugins.action import ActionBase
from ansible.release import __version__

from ..plugin_utils._jobs.python_versions import shortfall


class ActionModule(ActionBase):
    def run(self, tmp: None = None, task_vars: Any = None) -> dict[str, Any]:
        result = dict(self._execute_module(task_vars=task_vars))
        if "module_stderr" in result:
            # The module did not run. On a Python that is too old, all that Ansible shows is a SyntaxError.
            named = str(self._templar.template(task_vars.get("ansible_python_interpreter", "auto")))
            found = result.get("ansible_facts", {}).get("discovered_interpreter_python", "python3")
            interpreter = shlex.join(shlex.split(found if named.startswith("auto") else named))
            said = self._low_level_execute_command(f"{interpreter} -V 2>&1 || python -V 2>&1", sudoable=False)
            result.update(shortfall(said["stdout"], __version__))
        return result
