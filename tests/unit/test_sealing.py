"""The key's real shell script, and the encryption."""

import base64
import re
import subprocess
import time
from pathlib import Path

import pytest
from ansible_collections.npufleet.ascend.plugins.module_utils._host import sealing
from ansible_collections.npufleet.ascend.plugins.module_utils._host.commands import HostError

TEXT = base64.b64encode(b'{"VLLM_API_KEY": "key-0123456789"}').decode()


def make_key(script=sealing.MAKE_KEY):
    said = subprocess.run(["sh", "-c", script], capture_output=True, text=True, check=True, timeout=30).stdout
    return re.search(sealing.KEY_LINE, said).groups()


def test_a_key_is_private_and_opens_its_text_once():
    (file, key), (other_file, other_key) = make_key(), make_key()
    sealed = sealing.with_key(TEXT, key)
    assert Path(file).stat().st_mode & 0o777 == 0o600 and key != other_key
    assert b"key-" not in base64.b64decode(sealed) and sealing.unsealed(sealed, other_file) != TEXT
    assert sealing.unsealed(sealed, file) == TEXT
    with pytest.raises(HostError, match="cannot read the key"):
        sealing.unsealed(sealed, file)


def test_a_key_that_no_module_fetches_is_deleted():
    file, _ = make_key(re.sub(r"left=\d+", "left=1", sealing.MAKE_KEY))
    deadline = time.monotonic() + 20
    while Path(file).exists() and time.monotonic() < deadline:
        time.sleep(0.1)
    assert not Path(file).exists()
