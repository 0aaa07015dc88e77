"""Runs in the router's container as `sitecustomize`, which Python imports before the router itself.

It makes the replica's token the key for /workers, so that only the launcher can add and remove workers. The router
takes that key only as a flag. It is added here, inside the process, where `ps` does not see it.
"""

import importlib
import os
import sys


def _takes_a_key() -> bool:
    try:
        options = importlib.import_module("sglang_router.router_args").RouterArgs
    except ImportError:
        return False
    return "control_plane_api_keys" in options.__annotations__


if __name__ == "sitecustomize" and "--pd-disaggregation" in sys.argv:
    if _takes_a_key():
        sys.argv += ["--control-plane-api-keys", f"launcher:launcher:admin:{os.environ['ASCEND_SERVE_TOKEN']}"]
    else:
        sys.stderr.write("This sglang-router takes no key for /workers, so any caller can change its workers.\n")
