"""Runs in a container with no NPU and no network, and says whether the engine there takes a command line.

    python3 ask_parser.py DEVICE_BYTES COMMAND...

The command itself runs, in this process, so the parser is whatever this image has. It is stopped once the parser has
read the command line. engine_checks.py beside this file, if there is one, lets it go further. That file may define:

    prepare(bytes)     is called first, with the memory of one of the host's devices
    LAST_STEP          "module:Class.method", after which the program is stopped
    finish(result)     is called with that method's result
    OWN_CHECKS         a pattern for the files in which `raise` and `assert` judge nothing but the options
    PLUGIN_CHECKS      a pattern for files that judge the options, but may also judge the devices
    ask(argv)          returns the outcome and the words, in place of all the above

Most exceptions here come from the missing NPU. So an exception counts only if it is one of those checks, and it counts
as a doubt if the program has looked for a device or has swallowed an error before.

It runs on the image's own Python, so it uses only the standard library of Python 3.7.
"""

from __future__ import annotations

import argparse
import dis
import inspect
import json
import logging
import os
import re
import runpy
import shlex
import shutil
import socket
import sys
import tempfile
from pathlib import Path
from types import TracebackType
from typing import Any, Callable, NoReturn

MARK = "ascend-dry-run: "
ACCEPTS, REFUSES, DOUBTS, UNASKED = "accepts", "refuses", "doubts", "unasked"
# Room for a long list of choices.
_LONGEST_WORDS = 1000
# Set once this script runs on the interpreter that the engine's program names.
_ON_OWN_PYTHON = "ASCEND_DRY_RUN_PYTHON"
# Every way in which torch_npu opens or counts devices goes through one of these.
_DEVICE_QUERIES = ("torch_npu._C:_npu_init", "torch_npu._C:_npu_getDeviceCount", "torch_npu.npu:device_count")


def report(outcome: str, words: str = "") -> None:
    """The last report counts, so an early report stands if the time runs out."""
    answer = json.dumps({"outcome": outcome, "words": " ".join(words.split())[:_LONGEST_WORDS]})
    os.write(1, f"\n{MARK}{answer}\n".encode())


def end(outcome: str, words: str = "") -> NoReturn:
    """Leaves at once, past the engine's handlers and threads."""
    report(outcome, words)
    os._exit(0)


def wrap(name: str, around: Callable[..., Any]) -> bool:
    """Has around(original, ...) called in place of "module:attribute". False if the program has not imported that."""
    module, __, path = name.partition(":")
    *owners, attribute = path.split(".")
    owner: Any = sys.modules.get(module)
    for part in owners:
        owner = getattr(owner, part, None)
    original = getattr(owner, attribute, None)
    if original is None:
        return False

    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        return around(original, *arguments, **keywords)

    takes_no_instance = isinstance(inspect.getattr_static(owner, attribute), (classmethod, staticmethod))
    setattr(owner, attribute, staticmethod(wrapper) if takes_no_instance else wrapper)
    return True


class Observer:
    """Watches the engine's program from its start to its last step."""

    def __init__(self, engine: dict[str, Any]) -> None:
        self._engine = engine
        self._complaint = ""
        self._has_parsed = False
        self._is_certain = True

    def run(self, device_bytes: int, argv: list[str]) -> NoReturn:
        wrap("argparse:ArgumentParser.error", self._note_complaint)
        wrap("argparse:ArgumentParser.parse_args", self._parse)
        # Engines log a plugin that fails to load and go on, without the flags and choices that it would have added.
        wrap(f"{logging.__name__}:Logger.exception", self._doubt_and_call)
        try:
            self._engine.get("prepare", lambda device_bytes: None)(device_bytes)
            _run_as_main(argv)
        except SystemExit as leaving:
            if self._complaint:
                end(REFUSES if self._is_certain else DOUBTS, self._complaint)
            self._end_without_verdict(f"it ended with {leaving.code}")
        except Exception as error:
            self._judge(error)
        self._end_without_verdict("it ended without reading its command line")

    def _doubt_and_call(self, original: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        self._is_certain = False
        return original(*arguments, **keywords)

    def _note_complaint(self, error: Callable[..., Any], parser: argparse.ArgumentParser, message: str) -> None:
        self._complaint = message
        error(parser, message)

    def _parse(self, parse: Callable[..., Any], parser: Any, args: Any = None, namespace: Any = None) -> Any:
        options = parse(parser, args, namespace)
        self._complaint = ""
        # A program may also parse no words at all, to learn its defaults.
        if not self._has_parsed and (args is None or args):
            self._has_parsed = True
            self._go_on_to_last_step()
        return options

    def _go_on_to_last_step(self) -> None:
        if not wrap(self._engine.get("LAST_STEP", ":none"), self._take_last_step):
            end(ACCEPTS)
        report(ACCEPTS)
        for query in _DEVICE_QUERIES:
            wrap(query, self._doubt_and_call)
        # The host's address does not exist here.
        wrap(f"{socket.__name__}:socket.bind", _bind_anywhere)

    def _take_last_step(self, step: Callable[..., Any], *arguments: Any, **keywords: Any) -> NoReturn:
        result = step(*arguments, **keywords)
        self._engine.get("finish", lambda result: None)(result)
        end(ACCEPTS)

    def _judge(self, error: Exception) -> NoReturn:
        places = _places_of_checks(error) if self._has_parsed else []
        words = _words_of(error)
        if places and all(re.search(self._engine["OWN_CHECKS"], place) for place in places):
            end(REFUSES if self._is_certain else DOUBTS, words)
        known = "|".join(self._engine[name] for name in ("OWN_CHECKS", "PLUGIN_CHECKS") if name in self._engine)
        if places and all(re.search(known, place) for place in places):
            end(DOUBTS, words)
        self._end_without_verdict(words)

    def _end_without_verdict(self, why: str) -> NoReturn:
        end(ACCEPTS if self._has_parsed else UNASKED, why)


def _bind_anywhere(bind: Callable[..., None], own: socket.socket, address: Any) -> None:
    bind(own, ("", 0) if isinstance(address, tuple) else address)


def _places_of_checks(error: BaseException) -> list[str]:
    """The files whose checks led to an exception. A failure that is no check has an empty name."""
    cause = error.__cause__ or error.__context__
    places = _places_of_checks(cause) if cause else []
    steps: list[TracebackType] = []
    step = error.__traceback__
    while step:
        steps.append(step)
        step = step.tb_next
    files = [step.tb_frame.f_code.co_filename for step in steps]
    for problem in _problems_of(error):
        raised = problem.get("ctx", {}).get("error")
        # Without an exception of its own, a value does not fit its field. That is a check of whoever gave the value.
        caller = next((file for file in reversed(files) if "/pydantic/" not in file), "")
        places += _places_of_checks(raised) if isinstance(raised, BaseException) else [caller]
    if not _problems_of(error):
        is_check = bool(steps) and _is_raise(steps[-1]) and not isinstance(error, (ImportError, OSError))
        places.append(files[-1] if is_check else "")
    return places


def _is_raise(step: TracebackType) -> bool:
    """Whether the exception comes from a `raise` or an `assert`, and not from something that went wrong on the way."""
    return dis.opname[step.tb_frame.f_code.co_code[step.tb_lasti]] == "RAISE_VARARGS"


def _problems_of(error: BaseException) -> list[dict[str, Any]]:
    """The single problems in a ValidationError of pydantic."""
    return list(vars(type(error))["errors"](error)) if type(error).__module__.startswith("pydantic_core") else []


def _words_of(error: BaseException) -> str:
    """pydantic's own text repeats the whole input, which buries the problem."""
    problems = [": ".join([*map(str, problem["loc"]), problem["msg"]]) for problem in _problems_of(error)]
    if problems:
        return f"{getattr(error, 'title', '')}: {'; '.join(problems)}"
    return f"{type(error).__name__}: {error}"


def _run_as_main(argv: list[str]) -> None:
    """Runs what follows `python3`, as Python would."""
    if argv[0] == "-m":
        sys.argv, sys.path[0] = argv[1:], os.getcwd()
        runpy.run_module(argv[1], run_name="__main__", alter_sys=True)
    else:
        sys.argv, sys.path[0] = argv, os.path.dirname(argv[0])
        runpy.run_path(argv[0], run_name="__main__")


def _split_off_python(argv: list[str]) -> tuple[list[str], list[str]]:
    """Returns the interpreter that a command would run on, and the words for that interpreter."""
    program = shutil.which(argv[0])
    if program is None:
        end(UNASKED, f"the image has no program {argv[0]}")
    if argv[0].startswith("python"):
        return [program], argv[1:]
    with open(program, "rb") as file:
        first_line = os.fsdecode(file.readline(1024))
    if not re.match(r"#!.*python", first_line):
        end(UNASKED, f"{program} is not a Python program")
    return shlex.split(first_line[2:]), [program, *argv[1:]]


def main(device_bytes: str, argv: list[str]) -> NoReturn:
    own_file = Path(__file__).with_name("engine_checks.py")
    engine = runpy.run_path(str(own_file)) if own_file.exists() else {}
    # As the launcher does: `prepare` may have found the program and its directory.
    argv = [os.environ.get("ASCEND_SERVE_PROGRAM", argv[0]), *argv[1:]]
    directory = os.environ.get("ASCEND_SERVE_DIRECTORY", ".")
    os.chdir(directory if os.access(directory, os.W_OK) else tempfile.mkdtemp())
    if "ask" in engine:
        end(*engine["ask"](argv))
    python, words = _split_off_python(argv)
    if not os.environ.pop(_ON_OWN_PYTHON, None):
        os.execve(python[0], [*python, __file__, device_bytes, *argv], {**os.environ, _ON_OWN_PYTHON: "1"})
    Observer(engine).run(int(device_bytes), words)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
