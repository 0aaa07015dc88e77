"""What the modules `call_host` and `observe_host` share: a request comes in as JSON, and its result goes out."""

from __future__ import annotations

import base64
import gc
import json
import signal
from typing import TYPE_CHECKING, Any, Callable

from .changes import Changes
from .commands import HostError, require_root
from .zipped_imports import compile_each_file_once

if TYPE_CHECKING:
    from .._messages import Secrets

OPTIONS = {
    "request": {"type": "str"},
    "secrets": {"type": "str", "no_log": True},
    "seal_file": {"type": "str"},
}
_NO_SECRETS = '{"seed": "", "pools": {}, "gateways": {}, "logins": {}}'


def take_call(module: Any, answer: Callable[[Any, Secrets, Changes], object]) -> None:
    # Without pipelining the module has a terminal, whose loss would end it before it deletes a registry's password.
    # This is a handler and not SIG_IGN, which the programs that it starts would inherit.
    signal.signal(signal.SIGHUP, lambda *_: None)
    # What is loaded stays until the end, so the garbage collector need not walk it again and again.
    gc.freeze()
    compile_each_file_once()
    changes, secrets = Changes(module.check_mode), module.params["secrets"] or ""
    try:
        if module.params["seal_file"]:
            from .sealing import unsealed  # Only here, since a host compiles it on every call.

            secrets = unsealed(secrets, module.params["seal_file"])
        request = json.loads(module.params["request"])
        # A host that only holds weights may give no root, and a bug report takes what it can get.
        if not request.keys() <= {"weights", "evidence"}:
            require_root()
        result = answer(request, json.loads(base64.b64decode(secrets) or _NO_SECRETS), changes)
    except (HostError, OSError) as error:
        module.fail_json(msg=str(error), changed=bool(changes.diffs), diff=changes.diffs)
    gc.freeze()
    # As one string, since Ansible would walk every value in it.
    module.exit_json(changed=bool(changes.diffs), diff=changes.diffs, result=json.dumps(result))
