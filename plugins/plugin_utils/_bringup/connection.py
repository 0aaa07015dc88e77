"""Picks the variables by which Ansible reaches a host, and none that may hold a secret."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from .._plain import to_plain

_WITHOUT_SECRETS = (
    "host ssh_host port ssh_port user ssh_user connection private_key_file ssh_private_key_file host_key_checking "
    "ssh_host_key_checking timeout ssh_timeout pipelining ssh_pipelining remote_tmp python_interpreter become "
    "become_method become_user become_exe"
)
COPIED = tuple(f"ansible_{name}" for name in _WITHOUT_SECRETS.split())
_SSH_OPTIONS = ("ansible_ssh_args", "ansible_ssh_common_args", "ansible_ssh_extra_args")
_SECRET = re.compile(r"ansible_(\w+_)?(pass|password|passphrase|private_key)")
# Any other command than a jump through ssh, and any variable sent along, could carry a password.
_OPAQUE_OPTION = re.compile(r"""command(?![= ]+["']?ssh )|setenv|sshpass""", re.IGNORECASE)
_SECRET_TEMPLATE = re.compile("vault|secret|passw|token", re.IGNORECASE)


class ConnectionVariables(NamedTuple):
    variables: dict[str, object]
    # The names of the variables that were left out because they may hold a secret.
    withheld: list[str]


def read_connection(raw: Mapping[str, object], evaluate: Callable[[str], object]) -> ConnectionVariables:
    """Picks a host's connection variables. `evaluate` renders a templated variable, or returns None."""
    connection = ConnectionVariables({}, sorted(to_plain(name) for name in raw if _SECRET.fullmatch(str(name))))
    for name in (name for name in (*COPIED, *_SSH_OPTIONS) if raw.get(name) is not None):
        # A vault value is none of these types.
        value = to_plain(raw[name]) if isinstance(raw[name], (str, int)) else None
        if isinstance(value, str) and re.search(r"\{[{%]", value):
            value = None if _SECRET_TEMPLATE.search(value) else evaluate(name)
        if value is None or (name in _SSH_OPTIONS and _OPAQUE_OPTION.search(str(value))):
            connection.withheld.append(name)
        else:
            connection.variables[name] = value
    return connection
