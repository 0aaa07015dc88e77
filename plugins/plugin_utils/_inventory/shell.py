"""Finds the engine's command in text that was written for a shell. Nothing is ever run."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from .._words import shown
from .values import BadValue, literal

# Text in quotes, or one character after a backslash.
_QUOTED = r"""'[^']*'|"(?:[^"\\]|\\[\s\S])*"|\\."""
# Quoted text is matched too, so that a # inside it starts no comment. A Markdown fence counts as a comment.
_QUOTED_OR_COMMENT = re.compile(rf"({_QUOTED})|(?<!\S)#(?=\s|-|$).*|(?<![^\n])[ \t]*(?:#|```).*")
# A backslash that ends a line, or did so before YAML folded the lines.
_CONTINUATION = re.compile(r"\\[ \t]*(?:\n|$)|(?<!\S)\\(?=\s)|\\(?=\s+--)")
_SPACE = " \t\r\n\u00a0\u3000"
# Redirections, pipes, & and ;. Inside a word they are text, as in a|b. So is the < of a guide's <placeholder>.
_OPERATOR = re.compile(rf"[0-9]?>&[0-9-]|[0-9&]?>>?|<(?=/dev/)|(?:<|&&?|\|[|&]?|;)(?![^{_SPACE}])|\|(?=tee\b)")
_TOKEN = re.compile(
    rf"(?P<operator>\n|{_OPERATOR.pattern})"
    rf"""|(?P<word>\w+=\$\((?:[^()]|\([^()]*\))*\)|(?:[^{_SPACE}'"\\;]+|;(?=[^{_SPACE}])|{_QUOTED})+)"""
    r"""|(?P<unclosed>['"\\])"""
)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=", re.ASCII)
# A shell's prompt that was copied with the command.
_PROMPT = re.compile(r"\$|[\w.-]+@[\w.-]+:\S*[#$]")
_PYTHON = re.compile(r"python[\d.]*")
_PROGRAM = re.compile(rf"{_PYTHON.pattern}|(ba)?sh|docker|podman|kubectl|\w+_(daemon|server)")
# The operands of wrappers: CPU lists and masks, priorities and durations.
_NUMBERS = re.compile(r"[0-9][0-9a-fx.,-]*[smh]?")
# A wrapper is a program that only starts another program. In a container, these wrappers make no difference.
_NEEDLESS_WRAPPERS = ("export", "exec", "nohup", "setsid", "env", "stdbuf", "unbuffer", "time", "sudo", "uv", "run")
# The further wrappers here would have made a difference, so a finding says that they are left out.
_WRAPPERS = (*_NEEDLESS_WRAPPERS, "numactl", "taskset", "timeout", "nice", "ionice", "chrt")
# What guides run around the server. Any other command is refused, since it may be the server that was meant.
_NEEDLESS_COMMANDS = ("set", "echo", "tee", "cat", "tail", "grep", "sleep", "wait", "disown")
_COMMANDS = (*_NEEDLESS_COMMANDS, "source", ".", "unset", "cd", "mkdir", "rm", "ulimit", "sysctl", "conda", "pip")


class Operator(str):
    """A line break, redirection, pipe or the like, as opposed to the same characters in quotes."""


@dataclass
class ShellCommand:
    words: list[Any] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    # The wrappers and other commands that would have had an effect.
    left_out: list[str] = field(default_factory=list)


def tokens(text: str) -> list[str]:
    """Splits text into words and operators as a shell would, but expands nothing."""
    text = literal(text).replace("\r\n", "\n").replace("\ufeff", "")
    text = _CONTINUATION.sub(" ", _QUOTED_OR_COMMENT.sub(lambda match: match[1] or "", text))
    found: list[str] = []
    for match in _TOKEN.finditer(text):
        if match["unclosed"]:
            raise BadValue("cannot be split into words: no closing quotation", "check its quotes", "args.syntax")
        found.append(Operator(match[0]) if match["operator"] else re.sub(_QUOTED, _unquoted, match[0]))
    return found


def _unquoted(match: re.Match[str]) -> str:
    if match[0][0] == '"':
        return re.sub(r'\\(["\\])', r"\1", match[0][1:-1])
    return match[0][1:-1] if match[0][0] == "'" else match[0][1]


def split(text: str) -> list[str]:
    return [str(token) for token in tokens(text) if not _ends_a_line(token)]


def as_token(entry: str) -> str:
    """Returns an entry of a list, where there are no quotes to tell an operator from a word."""
    return Operator(entry) if _OPERATOR.fullmatch(entry) else entry


def find_command(words: list[Any]) -> ShellCommand:
    """Separates the engine's command from the variables, wrappers, redirections and commands around it."""
    command = ShellCommand()
    # Whether the engine's command has ended.
    is_over = False
    for statement, operators in _statements(words):
        is_over = is_over or bool(command.words and statement[1:] and statement[0] in _COMMANDS)
        if command.words and not is_over:  # The command goes on, even if its lines end without backslashes.
            if len(statement) > 1 and len(command.words) > 1 and _is_program(statement):
                raise _second_command(statement)
            command.words += statement
        elif rest := _unwrapped(statement, ShellCommand() if is_over else command):
            if rest[0] in _COMMANDS:
                command.left_out += [] if rest[0] in _NEEDLESS_COMMANDS else [rest[0]]
            elif is_over:
                raise _second_command(rest)
            else:
                command.words = rest
        if command.words and operators:
            if str(command.words[0]).startswith("-"):
                fix = "no shell runs it: remove redirections and &, and put other commands in setup"
                raise BadValue(f"holds the shell operator {shown(operators[0])}", fix, "args.syntax")
            is_over = True
    return _with_plain_program(command)


def _statements(words: list[Any]) -> Iterator[tuple[list[Any], list[str]]]:
    """Yields the words of each line or command, and the operators that were among them or ended it."""
    statement: list[Any] = []
    operators: list[str] = []
    # Whether the next word is the file of a redirection.
    is_target = False
    for word in words:
        if not isinstance(word, Operator):
            statement += [] if is_target else [word]
            is_target = False
            continue
        operators += [] if _ends_a_line(word) else [str(word)]
        is_target = word.endswith((">", "<"))
        if not re.search("[<>]", word):
            yield statement, operators
            statement, operators = [], []
    yield statement, operators


def _unwrapped(statement: list[Any], command: ShellCommand) -> list[Any]:
    """Returns a statement from its program on. The variables and wrappers before that go into `command`."""
    takes_options, previous = False, ""
    for index, word in enumerate(map(str, statement)):
        name = word.rpartition("/")[2]
        is_option = takes_options and (word[:1] == "-" or previous[:1] == "-" or _NUMBERS.fullmatch(word))
        is_prompt = index == 0 and _PROMPT.fullmatch(word)
        if _ASSIGNMENT.match(word):
            variable, __, value = word.partition("=")
            command.variables[variable] = value
        elif name in _WRAPPERS and (word == name or word.endswith(f"bin/{name}")):
            takes_options = name not in ("export", "nohup", "exec")
            command.left_out += [] if name in _NEEDLESS_WRAPPERS else [name]
        elif _is_program(statement[index : index + 2]) or not (is_option or is_prompt):
            return statement[index:]
        previous = word
    if previous and takes_options and len(statement) > 1 and not _ASSIGNMENT.match(previous):
        raise BadValue("has a wrapper with no program after it", "end its line with a backslash", "args.syntax")
    return []


def _is_program(words: list[Any]) -> bool:
    """Whether the words certainly start a command, and are not an option with its value."""
    is_known = _PROGRAM.fullmatch(str(words[0]).rpartition("/")[2]) or words[1:2] == ["serve"]
    return bool(is_known) and not str(words[0]).startswith("-")


def _with_plain_program(command: ShellCommand) -> ShellCommand:
    """Unpacks `bash -c`, and reduces Python's ways to start the engine to the plain way."""
    words = command.words
    program = str(words[0]).rpartition("/")[2] if words else ""
    if program in ("docker", "podman", "kubectl"):
        fix = "keep only the engine's own command; the keys image, env and container stand for the rest"
        raise BadValue(f"holds a command of {program}", fix, "args.syntax")
    if program in ("bash", "sh") and len(words) == 3 and words[1] in ("-c", "-lc", "-ec"):
        inner = find_command(tokens(words[2]))
        return ShellCommand(inner.words, {**command.variables, **inner.variables}, [*command.left_out, *inner.left_out])
    if _PYTHON.fullmatch(program) and words[1:2] == ["-u"]:
        del words[1]
    if script := re.fullmatch(r"-m (\w+)\.entrypoints\.cli\.main", " ".join(map(str, words[1:3]))):
        words[:3] = [script[1]]
    return command


def _second_command(words: list[Any]) -> BadValue:
    fix = "keep only the engine's command, once: the plan makes that of each host, and setup takes other commands"
    start = str(words[0]).partition("=")[0]
    return BadValue(f"goes on with {shown(start)} after the engine's command has ended", fix, "args.syntax")


def _ends_a_line(token: str) -> bool:
    return isinstance(token, Operator) and token == "\n"
