"""Image layers as a registry stores them."""

from __future__ import annotations

import gzip
import hashlib
import io
import tarfile
from dataclasses import dataclass
from pathlib import PurePosixPath


def digest_of(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


@dataclass(frozen=True)
class Layer:
    compressed: bytes
    # The digest before compression, by which an image's configuration names the layer.
    diff_id: str


class LayerBuilder:
    """Gives the same bytes for the same calls, so that an image's id changes only with its content."""

    def __init__(self) -> None:
        self._buffer = io.BytesIO()
        self._archive = tarfile.TarFile(fileobj=self._buffer, mode="w")
        self._present = {"/"}

    def directory(self, path: str, mode: int = 0o755) -> None:
        self._add(path, tarfile.DIRTYPE, mode)

    def symlink(self, path: str, target: str) -> None:
        self._add(path, tarfile.SYMTYPE, 0o777, target=target)

    def file(self, path: str, content: bytes, mode: int = 0o644, mtime: int = 0) -> None:
        self._add(path, tarfile.REGTYPE, mode, content=content, mtime=mtime)

    def finish(self) -> Layer:
        self._archive.close()
        plain = self._buffer.getvalue()
        return Layer(gzip.compress(plain, compresslevel=1, mtime=0), digest_of(plain))

    def _add(self, path: str, kind: bytes, mode: int, content: bytes = b"", target: str = "", mtime: int = 0) -> None:
        if path in self._present:
            return
        self.directory(str(PurePosixPath(path).parent))
        self._present.add(path)
        entry = tarfile.TarInfo(path.lstrip("/"))
        entry.type, entry.mode, entry.size, entry.linkname, entry.mtime = kind, mode, len(content), target, mtime
        self._archive.addfile(entry, io.BytesIO(content))
