"""Runs in the container, in place of `python3 -m sglang.launch_server`.

SGLang takes its keys only as flags. They are added here, inside the process, where `ps` does not see them.
"""

import os
import runpy
import sys

if __name__ == "__main__":
    # The launcher's files lie beside this one, and must not hide the image's modules.
    del sys.path[0]
    for flag, variable in (("api-key", "SGLANG_API_KEY"), ("admin-api-key", "SGLANG_ADMIN_API_KEY")):
        if os.environ.get(variable):
            sys.argv.append(f"--{flag}={os.environ[variable]}")
    runpy.run_module("sglang.launch_server", run_name="__main__", alter_sys=True)
