"""The finding codes that the source can raise."""

import ast
import re

from ..planning import ROOT

_AREAS = (
    "args container device devices driver env executor fabric gateway host hosts image inventory key limit memory "
    "mindie model only parallel placement port rank_table replica rollout run secret service task value vllm "
    "maintain evaluate requests_file "
    "benchmark endpoint gate history rollback spare kv_pool fastdeploy lora recipe sglang split state tls"
)
# Spelt like codes, but keys of a service.
_KEYS = ("parallel.dp", "sglang.launch_server", "env.VLLM_LOGGING_LEVEL", "tls.client", "rollout.gate")
_LEVELS = {"error": "error", "refuse": "error", "warning": "warning"}


def _is_code(node):
    text = node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""
    return (
        bool(re.fullmatch(rf"({'|'.join(_AREAS.split())})\.\w+", text))
        and text not in _KEYS
        and not text.endswith((".pem", ".json", ".lua", ".yml"))
    )


def levels_by_code():
    """The levels that are plain from the call; empty where the level is chosen at run time."""
    found = {}
    for path in ROOT.glob("plugins/*_utils/**/*.py"):
        tree = ast.parse(path.read_text())
        for node in ast.walk(tree):
            if _is_code(node):
                found.setdefault(node.value, set())
            level = isinstance(node, ast.Call) and _LEVELS.get(getattr(node.func, "attr", None))
            if level and node.args and isinstance(node.args[0], ast.Constant):
                found.setdefault(node.args[0].value, set()).add(level)
    return found
