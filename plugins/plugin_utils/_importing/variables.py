"""Tells the variables that an operator gave an engine from those that it gets anyway."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping

from .replicas import EngineProcess

# Set by shells, the runtimes and Ascend Docker Runtime, or only there to place the process.
_NOT_THE_OPERATORS = re.compile(
    r"_|(OLD)?PWD|SHLVL|SHELL|HOME|HOSTNAME|USER|LOGNAME|MAIL|TERM|COLORTERM|COLUMNS|LINES|PS\d|PROMPT_COMMAND|"
    r"LS_COLORS|LESS\w*|HIST\w+|TMOUT|TMUX\w*|STY|WINDOW|TERMCAP|SSH_\w+|XDG_\w+|CONDA_\w+|_CE_\w+|which_declare|"
    r"container|ASCEND_(RT_)?VISIBLE_DEVICES|ASCEND_DOCKER_RUNTIME|ASCEND_RUNTIME_OPTIONS|ASCEND_ALLOW_LINK|"
    r"HCCL_IF_BASE_PORT"
)
# The vendors' set_env.sh files name their own directories, and give ATB these values.
_SCRIPTS_DIRECTORY = re.compile(r"\w+(_HOME|_HOME_PATH|_INSTALL_PATH)|ASCEND_(AICPU|OPP)_PATH|CMAKE_PREFIX_PATH")
_INSTALLED = re.compile(r"/usr/local/(Ascend|python)(?!.*/vendors/)|.*/site-packages/")
_SCRIPTS_VALUES = {
    **{f"ATB_STREAM_SYNC_EVERY_{part}_ENABLE": "0" for part in ("KERNEL", "RUNNER", "OPERATION")},
    "ATB_OPSRUNNER_SETUP_CACHE_ENABLE": "1",
    "ATB_OPSRUNNER_KERNEL_CACHE_LOCAL_COUNT": "1",
    "ATB_OPSRUNNER_KERNEL_CACHE_GLOABL_COUNT": "5",
    "ATB_OPSRUNNER_KERNEL_CACHE_TILING_SIZE": "10240",
    "ATB_WORKSPACE_MEM_ALLOC_ALG_TYPE": "1",
    "ATB_COMPARE_TILING_EVERY_KERNEL": "0",
    "ATB_HOST_TILING_BUFFER_BLOCK_NUM": "128",
    "ATB_DEVICE_TILING_BUFFER_BLOCK_NUM": "32",
    "ATB_SHARE_MEMORY_NAME_SUFFIX": "",
    "ATB_MATMUL_SHUFFLE_K_ENABLE": "1",
    "LCCL_DETERMINISTIC": "0",
    "LCCL_PARALLEL": "0",
}
_SEARCH_PATHS = ("LD_LIBRARY_PATH", "LD_PRELOAD", "PATH", "PYTHONPATH")
_SYSTEM_DIRECTORY = re.compile(r"(/usr(/local)?)?/s?bin/?|/usr/local/lib/?|")


def own_variables(
    found: EngineProcess, planned: Mapping[str, str], spans_hosts: bool
) -> tuple[dict[str, str], list[str]]:
    """Returns what `env` has to say for the engine to see the same, and notes. `planned` is what the plan sets."""
    anyway = {**_SCRIPTS_VALUES, **found.engine.script_variables, **found.settings["image_env"], **planned}
    host, env, notes = found.host, {}, []
    nics = {address: nic for address, nic in host.facts["addresses"].items() if nic != "lo" or spans_hosts}
    for name, value in sorted(found.reading.env.items()):
        is_installed = _SCRIPTS_DIRECTORY.fullmatch(name) and _INSTALLED.match(value)
        if value == anyway.get(name) or is_installed or name in _SEARCH_PATHS or _NOT_THE_OPERATORS.fullmatch(name):
            continue
        if name.endswith(("_IF_IP", "_SOCKET_IFNAME")) and (name in planned or value in (*nics, *nics.values())):
            if value not in (host.address, host.interface):
                notes.append(f"{name} was {value} on {host.name}; ascend_address decides it, and is {host.address}")
        elif re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):  # This leaves out the functions that bash exports.
            env[name] = value
    return env, notes


def setup_lines(found: EngineProcess) -> list[str]:
    """Returns the exports that add the operator's own entries to the search paths."""
    lines = []
    for name in _SEARCH_PATHS:
        known = found.settings["image_env"].get(name, "").split(":")
        entries = dict.fromkeys(found.reading.env.get(name, "").split(":"))
        added = (entry for entry in entries if entry not in known)
        own = [entry for entry in added if not _INSTALLED.match(entry) and not _SYSTEM_DIRECTORY.fullmatch(entry)]
        if own:
            lines.append(f"export {name}={shlex.quote(':'.join(own))}${{{name}:+:${name}}}")
    return lines
