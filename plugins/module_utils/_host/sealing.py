"""Hides a host's secrets in a module that Ansible copies to the host's disk, as it does without pipelining.

A killed run leaves that copy behind for good. So the secrets in it are encrypted with a key for this one call, which
the host makes in its memory. The module deletes the key as it starts. If the module never starts, the shell that made
the key deletes it.
"""

from __future__ import annotations

import base64
import contextlib
import hashlib
from pathlib import Path

from .commands import HostError

# Time for Ansible to copy the module over a slow link, and to start it.
_KEY_SECONDS = 120
# It needs no input and no root, so it works with every connection and every method of `become`.
MAKE_KEY = f"""
file=$(mktemp /dev/shm/npufleet-key.XXXXXXXX 2>/dev/null || mktemp /tmp/npufleet-key.XXXXXXXX) || exit 1
(
    trap '' HUP
    left={_KEY_SECONDS}
    while [ -e "$file" ] && [ $left -gt 0 ]; do sleep 1; left=$((left - 1)); done
    rm -f "$file"
) </dev/null >/dev/null 2>&1 &
od -An -v -N32 -tx1 /dev/urandom | tr -d ' \\n' > "$file" && echo "npufleet-key $file $(cat "$file")"
""".strip()
# What `MAKE_KEY` prints, among whatever the user's login scripts print.
KEY_LINE = r"npufleet-key (\S+) ([0-9a-f]{64})"


def with_key(text: str, key: str) -> str:
    """Encrypts or decrypts base64 text, with SHAKE-256 as the key stream. A key must be used for one text only."""
    data = base64.b64decode(text)
    stream = hashlib.shake_256(key.encode()).digest(len(data))
    return base64.b64encode(bytes(byte ^ mask for byte, mask in zip(data, stream))).decode()


def unsealed(text: str, key_file: str) -> str:
    try:
        key = Path(key_file).read_text(encoding="ascii")
    except OSError as error:
        fix = f"it lasts {_KEY_SECONDS} s, and with ansible_pipelining none is needed"
        raise HostError(f"cannot read the key to this call's secrets, {key_file}: {error.strerror}; {fix}") from None
    with contextlib.suppress(PermissionError):  # It belongs to the login, and `become_user` need not be root.
        Path(key_file).unlink()
    return with_key(text, key)
