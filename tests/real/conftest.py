import json
import subprocess
from pathlib import Path

import pytest

from .environments import judge_python


@pytest.fixture(scope="session")
def judge(tmp_path_factory):
    """Takes a list of cases, since importing vLLM takes a while, and gives a verdict for each."""

    def ask(cases):
        verdicts = tmp_path_factory.mktemp("judge") / "verdicts.json"
        script = Path(__file__).with_name("judge.py")
        subprocess.run([judge_python(), script, verdicts], input=json.dumps(cases), text=True, check=True, timeout=1800)
        return json.loads(verdicts.read_text())

    return ask
