"""What a host compiles of the zip file in which Ansible sends our code."""

import sys
import zipfile

from ..driving import execute
from ..planning import ROOT

SCRIPT = """
import sys
compiled = []
sys.addaudithook(lambda event, args: event == "compile" and ".zip" in str(args[1]) and compiled.append(args[1]))
from module_utils._host.zipped_imports import compile_each_file_once
compile_each_file_once()
compiled.clear()
from module_utils._host import observation
assert observation.__file__.endswith(".zip/module_utils/_host/observation.py"), observation.__file__
print(len(compiled) / len(set(compiled)), *(path.partition("module_utils/")[2] for path in compiled))
"""


def test_an_observation_compiles_only_its_own_files_and_each_once(tmp_path):
    with zipfile.ZipFile(tmp_path / "payload.zip", "w") as payload:
        paths = {str(path.relative_to(ROOT / "plugins")): path for path in ROOT.glob("plugins/module_utils/**/*.py")}
        for name, path in {"module_utils/__init__.py": None, **paths}.items():
            payload.writestr(name, path.read_text() if path else "")
    run = execute(sys.executable, "-c", SCRIPT, cwd=tmp_path, PYTHONPATH=str(tmp_path / "payload.zip"))
    times, *compiled = run.succeeded().text.split()
    assert float(times) == 1 and "_npu/driver.py" in compiled
    assert not [path for path in compiled if path.startswith(("_gateway", "_load", "_weights/copy"))]
