"""Makes calls on one host, through the connection that Ansible has set up for the task."""

from __future__ import annotations

import base64
import contextlib
import json
import re
import signal
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn, cast

from ansible import constants
from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.plugins.action import ActionBase
from ansible.release import __version__
from ansible.utils.display import Display

from ...module_utils._host import sealing
from ...module_utils._host.commands import HostError
from ...module_utils._messages import ObservationRequest
from ...module_utils._requests import Request, Result
from .._printing import printable
from .._state import runs
from .._state.calls import Call, NoAnswer, Reply
from . import python_versions, store

_LAUNCHER = Path(__file__).parents[3] / "roles/serve/files"
# Longer than a stop, a start and a first answer together. Past it, the host has gone without closing the connection.
_ORDERS_SECONDS = 1200
_KEEP_ALIVE = "-o ServerAliveInterval=10"


def say(text: str) -> None:
    Display().display(printable(text))


def as_opaque_text(value: object) -> str:
    """Ansible would print a nested value, and mask a short one wherever it stands."""
    return base64.b64encode(json.dumps(value).ljust(48).encode()).decode()


class TaskConnection:
    """The `CallContext` of `_state.calls`, which says what each method does."""

    def __init__(self, action: ActionBase, task_vars: dict[str, Any], secrets: str | None) -> None:
        self._action, self._task_vars, self._secrets = action, task_vars, secrets
        self.check_mode, self.rounds = bool(action._task.check_mode), store.STEP.need().rounds
        self.local_tmp = constants.DEFAULT_LOCAL_TMP
        # What Ansible is to learn of the call.
        self.task_result: dict[str, Any] = {"changed": False, "diff": []}
        connection = action._connection
        if connection.transport == "ssh":
            # Or a host that vanishes would keep all others waiting. Of two values ssh takes the first, the operator's.
            connection.set_option("ssh_extra_args", f"{connection.get_option('ssh_extra_args') or ''} {_KEEP_ALIVE}")

    def make(self, call: Call) -> Reply:
        try:
            return call.run(self)
        except (AnsibleError, HostError) as error:
            self.tell_the_others()
            return silence_of_error(error)
        finally:
            with contextlib.suppress(AnsibleError):
                self._action._remove_tmp_path(self._action._connection._shell.tmpdir)

    def request(self, request: Request) -> Reply:
        needs_secrets = not request.keys().isdisjoint(("observe_gateways", "pull", "orders", "weights"))
        needs_secrets = needs_secrets or "keys" in request.get("access", ())
        if "evidence" in request or "survey" in request:  # It is not masked yet, and with -vvv ssh would print it.
            self._action._connection._play_context.no_log = True
        with _time_limit(_ORDERS_SECONDS if "orders" in request else 0):
            arguments = {"request": json.dumps(request), **(self._secret_arguments() if needs_secrets else {})}
            module = "observe_host" if request.keys() <= ObservationRequest.__annotations__.keys() else "call_host"
            result = self._action._execute_module(f"npufleet.ascend.{module}", arguments, task_vars=self._task_vars)
        self.task_result["changed"] |= bool(result.get("changed"))
        self.task_result["diff"] += result.get("diff", [])
        if result.get("ansible_facts"):
            self.task_result["ansible_facts"] = result["ansible_facts"]
        if result.get("warnings"):
            self.task_result["warnings"] = [*self.task_result.get("warnings", ()), *result["warnings"]]
        if "result" in result:
            return cast(Result, json.loads(result["result"]))
        old_python = self._old_python(result) if "module_stderr" in result else None
        return NoAnswer(reason_of_failure(result), old_python=old_python)

    def temporary_path(self, name: str) -> str:
        shell = self._action._connection._shell
        return str(shell.join_path(shell.tmpdir or self._action._make_tmp_path(), name))

    def upload(self, local: str, name: str) -> str:
        remote = self.temporary_path(name)
        try:
            return str(self._action._transfer_file(local, remote))
        except AnsibleError as error:
            raise HostError(f"cannot upload {remote}: {_reason(str(error))}") from error

    def launcher(self) -> dict[str, str]:
        return {path.name: path.read_text(encoding="utf-8") for path in _LAUNCHER.glob("*.py")}

    def say(self, text: str) -> None:
        say(text)

    def is_due(self, subject: str, seconds: float) -> bool:
        last = store.SHOWN.get(subject)
        if last is not None and time.monotonic() - last < seconds:
            return False
        store.SHOWN.put(time.monotonic(), subject)
        return True

    def tell_the_others(self) -> None:
        store.NEWS.put(True)

    def wait_for_news(self, seconds: float) -> bool:
        deadline, lock = time.monotonic() + seconds, store.LOCK.need()
        # A worker outlives a controller that is killed, and must not go on renewing the run's lock.
        while not (store.NEWS.has() or runs.has_ended(lock)):
            if time.monotonic() >= deadline:
                return False
            time.sleep(0.1)
        return True

    def _secret_arguments(self) -> dict[str, str | None]:
        """A module that is not pipelined is written to the host's disk with its arguments, so those are sealed."""
        if self._secrets is None or self._action._is_pipelining_enabled("new"):
            return {"secrets": self._secrets}
        context = self._action._connection._play_context
        was_quiet, context.no_log = context.no_log, True  # With -vvv, ssh would print the key.
        try:
            made = self._action._low_level_execute_command(sealing.MAKE_KEY, sudoable=False)
        finally:
            context.no_log = was_quiet
        found = re.search(sealing.KEY_LINE, made["stdout"])
        if found is None:
            raise HostError(f"cannot make a key for the secrets in /dev/shm or /tmp: {_reason(made['stderr'])}")
        key_file, key = found.groups()
        # This calls the host only if `become_user` is neither root nor the login.
        self._action._fixup_perms2([key_file], execute=False)
        return {"secrets": sealing.with_key(self._secrets, key), "seal_file": key_file}

    def _old_python(self, result: dict[str, Any]) -> tuple[str, str] | None:
        """The module did not run. On a Python that is too old, all that Ansible shows is a SyntaxError."""
        task = self._action._task
        variables = self._task_vars.get("ansible_delegated_vars", {}).get(task.delegate_to, self._task_vars)
        named = str(self._action._templar.template(variables.get("ansible_python_interpreter", "auto")))
        found = result.get("ansible_facts", {}).get("discovered_interpreter_python", "python3")
        command = python_versions.command(found if named.startswith("auto") else named)
        return python_versions.shortfall(
            self._action._low_level_execute_command(command, sudoable=False)["stdout"], __version__
        )


@contextlib.contextmanager
def _time_limit(seconds: int) -> Iterator[None]:
    def give_up(*_: object) -> NoReturn:
        raise AnsibleConnectionFailure(f"it gave no answer in {seconds} s")

    before = signal.signal(signal.SIGALRM, give_up)
    signal.alarm(seconds)
    try:
        yield
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, before)


def silence_of_error(error: Exception) -> NoAnswer:
    is_lost = any(isinstance(cause, AnsibleConnectionFailure) for cause in (error, error.__cause__))
    return NoAnswer(_reason(str(error)), unreachable=is_lost)


def reason_of_failure(result: dict[str, Any]) -> str:
    return _reason("\n".join(str(result.get(key) or "") for key in ("msg", "module_stdout", "module_stderr")))


def _reason(said: str) -> str:
    """Why a call failed, in a line. With -vvv, ssh's own chatter comes before the cause."""
    lines = [line.strip() for line in said.splitlines() if line.strip() and not line.startswith(("debug", "OpenSSH"))]
    return " ".join(dict.fromkeys([*lines[:1], *lines[-2:]]))[:600] or "no reason was given"
