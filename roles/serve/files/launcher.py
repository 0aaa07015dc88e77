"""The command of every container: prepares the environment, runs `setup`, starts the engine, and watches over it.

It heals by ending: the runtime then starts the container again, with fresh processes and shared memory. It runs on the
image's own Python, so it uses only the standard library of Python 3.7 and the files beside it. What it starts is
described by spec.json in the same directory.
"""

from __future__ import annotations

import json
import os
import shlex
import signal
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

from caches import Caches

import private_router
import roster
from children import Children, MemberFailure
from group import Group
from journal import Journal, say
from metrics import Metrics
from probe import Client
from watchdog import Watchdog

# An engine's `prepare` script exports these when the image's layout decides them.
PROGRAM_VARIABLE = "ASCEND_SERVE_PROGRAM"
DIRECTORY_VARIABLE = "ASCEND_SERVE_DIRECTORY"
# It exports this one to add modules of ours to the engine's Python, whatever `setup` and `env` make of PYTHONPATH.
MODULES_VARIABLE = "ASCEND_SERVE_MODULES"
# Those modules get the replica's token as it was at the start. A repair of the files writes a new token.
TOKEN_VARIABLE = "ASCEND_SERVE_TOKEN"

# Just under the 30 s after which the runtime kills the container.
STOP_SECONDS = 27
# An engine that is broken has no request left to finish.
ABORT_SECONDS = 2
# After serving for this long, a member's earlier failures no longer count.
STABLE_SECONDS = 60
# A run that waits for a start gives up at verify.timeout. The launcher waits longer, since the run explains more.
_READY_MARGIN_SECONDS = 60

_INTERRUPTS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1)


class Stop(Exception):
    """The runtime asked the container to stop."""


class MemberLost(Exception):
    """Another member has gone, so this member must start again with it."""


class Launcher:
    def __init__(self, directory: Path) -> None:
        self._spec = spec = json.loads((directory / "spec.json").read_bytes())
        self._secrets = json.loads((directory / "secrets.json").read_bytes()) if spec["secret_names"] else {}
        self._token = (directory / "token").read_text()
        self._directory, self._children, self._journal = directory, Children(), Journal()
        self._caches = Caches(spec.get("caches", {}), self._secrets)
        # A probe's conditions are about other replicas, and restarting this member would not mend them.
        self._clients = [Client(dict(probe, conditions=()), directory, self._secrets) for probe in spec["probes"]]
        self._group = Group(
            spec, directory, self._journal.record, lambda why: self._end_with(MemberLost(why)), Metrics(self._clients)
        )
        self._ending: Exception = Stop()

    def run(self) -> int:
        self._journal.keep_output(self._secrets.values())
        try:
            try:
                self._on_interrupts(self._raise_ending)
                self._serve()
            finally:
                self._on_interrupts(signal.SIG_IGN)
        except (MemberFailure, MemberLost, Stop) as ending:
            return self._finish(ending)
        raise AssertionError("serving ends only by an exception")

    def _finish(self, ending: Exception) -> int:
        failed = isinstance(ending, MemberFailure)
        self._group.state = "stopping"
        say(f"failed: {ending}" if failed else f"stopping: {str(ending) or 'asked to'}")
        self._children.stop(STOP_SECONDS if isinstance(ending, Stop) else ABORT_SECONDS)
        self._caches.close()
        self._journal.close(str(ending) if failed else None)
        if isinstance(ending, MemberFailure):
            return ending.status
        return 1 if isinstance(ending, MemberLost) else 0

    def _serve(self) -> None:
        self._group.listen()
        if self._journal.back_off_seconds:
            self._group.state = "backing off"
            say(f"backing off for {self._journal.back_off_seconds} s")
            time.sleep(self._journal.back_off_seconds)
        self._group.state = "preparing"
        env = self._environment()
        self._group.gather()
        self._group.state = "loading"
        threading.Thread(target=self._watch, daemon=True).start()
        if self._spec["identity"].get("role") in ("prefill", "decode"):
            threading.Thread(
                target=private_router.follow, args=(self._directory, env, self._secrets), daemon=True
            ).start()
        for process in self._spec["processes"]:
            # The plan's variables come last: the vendor's set_env.sh overwrites some of them.
            self._start(process, {**env, **process["env"], **self._secrets})
        self._children.wait()

    def _environment(self) -> dict[str, str]:
        spec = self._spec
        env = self._children.exports_of("prepare", spec["prepare"], dict(os.environ))
        env.update(self._caches.open())
        if spec["setup"]:
            say("running setup")
            env = self._children.exports_of(
                "setup", spec["setup"], {**env, **spec["processes"][0]["env"], **self._secrets}, "-e"
            )
        return {key: value for key, value in env.items() if key not in spec["unset"]}

    def _start(self, process: dict[str, Any], env: dict[str, str]) -> None:
        if process.get("after"):
            say(f"waiting for {process['after']['description']}")
            while not self._children.is_met(process["after"], env):
                time.sleep(1)
        argv = [env.pop(PROGRAM_VARIABLE, process["argv"][0]), *process["argv"][1:]]
        directory = env.pop(DIRECTORY_VARIABLE, ".")
        if MODULES_VARIABLE in env:
            env["PYTHONPATH"] = os.pathsep.join(filter(None, (env.pop(MODULES_VARIABLE), env.get("PYTHONPATH"))))
            env[TOKEN_VARIABLE] = self._token
        say(f"starting {' '.join(map(shlex.quote, argv))}")
        # Engines write kernel caches into their working directory.
        self._children.start(argv[0], argv, env, cwd=directory if os.access(directory, os.W_OK) else tempfile.mkdtemp())

    def _watch(self) -> None:
        watchdogs = [Watchdog(client, self._spec) for client in self._clients]
        self._group.is_asleep = lambda: any(watchdog.is_asleep for watchdog in watchdogs)
        for backend in self._spec.get("backends", ()):
            router = self._clients[0].with_token(self._token)
            threading.Thread(target=roster.follow, args=(router, backend), daemon=True).start()
        deadline = time.monotonic() + self._spec["verify"]["timeout"] + _READY_MARGIN_SECONDS
        if not all(watchdog.wait_for_first_answer(deadline) for watchdog in watchdogs):
            self._end_with(MemberFailure("the engine did not become ready within verify.timeout"))
            return
        self._group.state = "serving"
        if self._spec["hung_after"]:
            for watchdog in watchdogs:
                threading.Thread(target=self._end_on_hang, args=(watchdog,), daemon=True).start()
        while not self._group.is_whole:
            time.sleep(1)
        self._caches.note_serving()
        time.sleep(STABLE_SECONDS)
        self._journal.note_stable()

    def _end_on_hang(self, watchdog: Watchdog) -> None:
        self._end_with(MemberFailure(watchdog.wait_for_hang()))

    def _end_with(self, ending: Exception) -> None:
        """For other threads: the main thread is waiting for children, and only a signal reaches it."""
        self._ending, self._group.state = ending, "stopping"
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGUSR1)

    def _raise_ending(self, number: int, __: object) -> None:
        self._on_interrupts(signal.SIG_IGN)
        raise self._ending if number == signal.SIGUSR1 else Stop()

    @staticmethod
    def _on_interrupts(handler: Any) -> None:
        for number in _INTERRUPTS:
            signal.signal(number, handler)


if __name__ == "__main__":
    sys.exit(Launcher(Path(__file__).parent).run())
