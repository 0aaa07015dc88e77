"""The layer that all images share, cut from the machine's own bash, coreutils and Python."""

from __future__ import annotations

import os
import re
import shutil
from pathlib import Path

from . import layers
from .cache import cached
from .commands import run
from .layers import Layer, LayerBuilder

TOOLS = "awk bash find free getent grep gzip hostname kill pgrep ps python3 sed setsid sh tar which xargs"
LEFT_OUT_OF_STDLIB = re.compile(r"config-.*|test")


def base_layer() -> Layer:
    programs = _programs()
    stamps = [f"{path} {path.stat().st_size} {path.stat().st_mtime}" for path in programs]
    sources = "\n".join([Path(__file__).read_text(), Path(layers.__file__).read_text(), *stamps])

    def build(directory: Path) -> None:
        layer = _build(programs)
        (directory / "layer.tar.gz").write_bytes(layer.compressed)
        (directory / "diff_id").write_text(layer.diff_id)

    directory = cached("base-layer", sources, build)
    return Layer((directory / "layer.tar.gz").read_bytes(), (directory / "diff_id").read_text())


def program_layer(program: Path) -> Layer:
    """One more of the machine's programs, with the libraries that it needs."""
    layer = LayerBuilder()
    for path in (program, *_shared_libraries([program])):
        _copy(layer, path)
    return layer.finish()


def _programs() -> list[Path]:
    coreutils = run("dpkg-query", "--listfiles", "coreutils").splitlines()
    names = {*TOOLS.split(), *(Path(path).name for path in coreutils if Path(path).parent.name == "bin")}
    found = (shutil.which(name, path="/usr/bin") for name in sorted(names))
    return [Path(path) for path in found if path]


def _build(programs: list[Path]) -> Layer:
    layer = LayerBuilder()
    for name in ("bin", "sbin", "lib", "lib64"):
        layer.directory(f"/usr/{name}")
        layer.symlink(f"/{name}", f"usr/{name}")
    for name, mode in (("/tmp", 0o1777), ("/var/tmp", 0o1777), ("/root", 0o700), ("/home", 0o755), ("/run", 0o755)):
        layer.directory(name, mode)
    layer.file("/etc/passwd", b"root:x:0:0:root:/root:/bin/bash\n")
    layer.file("/etc/group", b"root:x:0:\n")
    layer.file("/etc/nsswitch.conf", b"passwd: files\ngroup: files\nhosts: files\n")
    layer.symlink("/usr/bin/python", "python3")
    stdlib = _standard_library()
    binaries = [*programs, *(path for path in stdlib if path.suffix == ".so")]
    for path in (*programs, *stdlib, *_shared_libraries(binaries)):
        _copy(layer, path)
    return layer.finish()


def _standard_library() -> list[Path]:
    top = Path(run("/usr/bin/python3", "-c", "import os; print(os.path.dirname(os.__file__))").strip())
    paths = (path for path in sorted(top.rglob("*")) if path.is_file())
    return [path for path in paths if not LEFT_OUT_OF_STDLIB.fullmatch(path.relative_to(top).parts[0])]


def _shared_libraries(binaries: list[Path]) -> list[Path]:
    listing = run("ldd", *binaries, check=False)
    found = {Path(path) for path in re.findall(r"(/\S+) \(0x", listing)}
    # glibc loads this one by name when a thread exits, so ldd does not show it.
    unwinders = {path.with_name("libgcc_s.so.1") for path in found if path.name == "libc.so.6"}
    return sorted(path for path in found | unwinders if path.exists())


def _copy(layer: LayerBuilder, path: Path) -> None:
    real = path.resolve()
    status = real.stat()
    # Compiled Python files are valid only beside sources of the same age.
    layer.file(str(real), real.read_bytes(), status.st_mode & 0o777, int(status.st_mtime))
    alias = path.parent.resolve() / path.name
    if alias != real:
        layer.symlink(str(alias), os.path.relpath(real, alias.parent))
