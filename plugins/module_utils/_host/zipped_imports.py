"""Halves the time that a host spends on compiling our code, which Ansible sends as source in a zip file.

Python's own importer for zip files compiles each file twice: once only to learn its name, and once to run it.
"""

from __future__ import annotations

import os
import sys
from zipimport import zipimporter


class _Importer(zipimporter):
    def get_filename(self, fullname: str) -> str:
        name = fullname.rpartition(".")[2]
        path = os.path.join(name, "__init__.py") if self.is_package(fullname) else f"{name}.py"
        return os.path.join(self.archive, self.prefix, path)


def compile_each_file_once() -> None:
    """Holds for all later imports from the zip file that this file is in. Outside a zip file it does nothing."""
    loader = globals().get("__loader__")
    if not isinstance(loader, zipimporter):
        return
    sys.path_hooks.insert(0, _Importer)
    for path in [path for path in sys.path_importer_cache if path.startswith(loader.archive)]:
        del sys.path_importer_cache[path]
