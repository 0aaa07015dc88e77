"""Keeps our compiled code between runs. Ansible's loader for collections compiles each file anew in every run.

The cache is in Ansible's own directory, since a collection is often installed where its user cannot write.
"""

from __future__ import annotations

import marshal
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.machinery import FileFinder, ModuleSpec, SourceFileLoader
from importlib.util import source_hash
from pathlib import Path
from types import CodeType
from typing import cast

from ansible import constants

_PLUGINS = __name__.partition("plugin_utils.")[0]
_OURS = (f"{_PLUGINS}plugin_utils.", f"{_PLUGINS}module_utils.")
_DIRECTORY = Path(constants.ANSIBLE_HOME, "npufleet-ascend", f"bytecode-{sys.implementation.cache_tag}")


class _CodeLoader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        source, cached = self.get_data(self.path), _DIRECTORY / fullname.removeprefix(_PLUGINS)
        # The stamp is of the content, since an archive or an image may give two releases the same times.
        stamp = source_hash(f"{self.path} {sys.flags.optimize}\n".encode(errors="replace") + source)
        with suppress(OSError, EOFError, ValueError, TypeError):
            stored = cached.read_bytes()
            if stored.startswith(stamp):
                return cast(CodeType, marshal.loads(stored[len(stamp) :]))
        code = self.source_to_code(source, self.path)
        with suppress(OSError):
            _DIRECTORY.mkdir(mode=0o700, parents=True, exist_ok=True)
            temporary = cached.with_name(f".{os.getpid()}")
            temporary.write_bytes(stamp + marshal.dumps(code))
            temporary.replace(cached)
        return code


class _CodeFinder:
    @staticmethod
    def find_spec(fullname: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if not path or not fullname.startswith(_OURS):
            return None
        return FileFinder(next(iter(path)), (_CodeLoader, [".py"])).find_spec(fullname)


@contextmanager
def kept_between_runs() -> Iterator[None]:
    """Holds for the imports in the block. Ansible lets no plugin change how the rest of its process imports."""
    sys.meta_path.insert(0, _CodeFinder)
    try:
        yield
    finally:
        sys.meta_path.remove(_CodeFinder)
