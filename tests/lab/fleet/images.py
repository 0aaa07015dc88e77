"""The lab's images: each has the layout of its real counterpart, with a stand-in for the engine."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from pathlib import Path

from ..standins import cann
from ..standins.mindie import install
from ..standins.mindie.shipped import shipped_config
from .base_layer import program_layer
from .commands import SYSTEM_PATH
from .layers import Layer, LayerBuilder
from .standin_files import entry_script, standin_sources

LIBRARY = "/opt/standin"
MINDIE_PRODUCT = {"a2": "800I-A2", "a3": "800I-A3", "310p": "300I-Duo"}
VLLM_SUFFIX = {"a2": "", "a3": "-a3", "310p": "-310p"}
SOC_VERSION = {"a2": "ascend910b1", "a3": "ascend910_9391", "310p": "ascend310p1"}

TOOLKIT_SCRIPT = f"{cann.TOOLKIT}/set_env.sh"
ATB_SCRIPT = f"{cann.ATB}/set_env.sh"
CANN_FILES = {
    TOOLKIT_SCRIPT: f"""\
export ASCEND_HOME_PATH={cann.TOOLKIT}/latest
export ASCEND_TOOLKIT_HOME=$ASCEND_HOME_PATH
export LD_LIBRARY_PATH={cann.TOOLKIT_LIBRARIES}:/usr/local/Ascend/driver/lib64/driver:$LD_LIBRARY_PATH
""",
    ATB_SCRIPT: f"""\
export ATB_HOME_PATH={cann.ATB}/latest/atb/cxx_abi_1
export LD_LIBRARY_PATH={cann.ATB_LIBRARIES}:$LD_LIBRARY_PATH
""",
}
CANN_ENTRYPOINT = ["/bin/bash", "-c", f'source {TOOLKIT_SCRIPT} && source {ATB_SCRIPT} && exec "$@"', "--"]

NEVER_READY = """\
#!/bin/sh
echo "This stand-in image never becomes ready."
exec sleep infinity
"""


@dataclass(frozen=True)
class Image:
    repository: str
    tag: str
    # Scripts, told by their first line, are executable.
    files: dict[str, str] = field(default_factory=dict)
    entrypoint: list[str] | None = None
    environment: dict[str, str] = field(default_factory=dict)
    workdir: str = "/"
    # A real program of the machine, in place of any files.
    program: str | None = None

    def layer(self) -> Layer:
        if self.program:
            return program_layer(Path(self.program))
        layer = LayerBuilder()
        layer.directory("/workspace")
        for path, text in self.files.items():
            mode = 0o755 if text.startswith("#!") else 0o640 if path.endswith("conf/config.json") else 0o644
            layer.file(path, text.encode(), mode)
        return layer.finish()

    def runtime_settings(self) -> dict[str, object]:
        environment = {"PATH": SYSTEM_PATH, **self.environment}
        return {
            "Env": [f"{name}={value}" for name, value in environment.items()],
            "Entrypoint": self.entrypoint,
            "Cmd": ["/bin/bash"],
            "WorkingDir": self.workdir,
        }


def catalogue(hardware: str) -> dict[str, Image]:
    """The images by their key in `lab_images`."""
    common = {**CANN_FILES, **{f"{LIBRARY}/{name}": text for name, text in standin_sources().items()}}
    mindie_tag = f"{MINDIE_PRODUCT[hardware]}-py311-openeuler24.03-lts"
    broken = {**CANN_FILES, **_classic_mindie(), install.CLASSIC.daemon: NEVER_READY}
    broken.update({"/usr/local/bin/vllm": NEVER_READY, "/usr/local/bin/ray": NEVER_READY})
    return {
        "mindie": Image("ascendhub/mindie", f"2.3.0-{mindie_tag}", {**common, **_classic_mindie()}),
        "mindie_wheel": Image("ascendhub/mindie", f"3.0.0-{mindie_tag}", {**common, **_wheel_mindie()}),
        "vllm": _vllm(hardware, common),
        "sglang": _without_engine("sglang"),
        "fastdeploy": _without_engine("fastdeploy"),
        "broken": Image("lab/broken", "never-ready", broken, CANN_ENTRYPOINT),
        "haproxy": Image("lab/haproxy", "debian", program="/usr/sbin/haproxy"),
        "base": Image("lab/base", "no-engine"),
    }


def _mindie_files(layout: install.Layout, name: str, script: str) -> dict[str, str]:
    return {
        layout.daemon: entry_script(LIBRARY, "mindie.daemon", repr(name)),
        layout.default_config: json.dumps(shipped_config(), indent=4),
        script: f"""\
rm -rf /dev/shm/*
export MIES_INSTALL_PATH={layout.home}
export LD_LIBRARY_PATH={layout.libraries}:$LD_LIBRARY_PATH
export MINDIE_LOG_TO_STDOUT=0 MINDIE_LOG_TO_FILE=1 MINDIE_LOG_LEVEL=info
export HCCL_BUFFSIZE=120 TASK_QUEUE_ENABLE=1
""",
    }


def _classic_mindie() -> dict[str, str]:
    return {
        **_mindie_files(install.CLASSIC, "classic", "/usr/local/Ascend/mindie/set_env.sh"),
        f"{install.CLASSIC.models}/set_env.sh": f"export ATB_SPEED_HOME_PATH={install.CLASSIC.models}\n",
    }


def _wheel_mindie() -> dict[str, str]:
    return {
        **_mindie_files(install.WHEEL, "wheel", f"{install.WHEEL.home}/set_env.sh"),
        f"{install.WHEEL.home}/__init__.py": "",
        f"{install.WHEEL.models}/__init__.py": "",
        # Debian's Python does not look in site-packages by itself.
        "/usr/lib/python3/dist-packages/mindie.pth": f"{install.SITE_PACKAGES}\n",
    }


def _vllm(hardware: str, common: dict[str, str]) -> Image:
    files = {
        **common,
        "/usr/local/bin/vllm": entry_script(LIBRARY, "vllm.serve"),
        "/usr/local/bin/ray": entry_script(LIBRARY, "vllm.ray_cli"),
    }
    environment = {"SOC_VERSION": SOC_VERSION[hardware], "TASK_QUEUE_ENABLE": "1", "OMP_NUM_THREADS": "1"}
    tag = f"v0.23.0{VLLM_SUFFIX[hardware]}"
    return Image("ascend/vllm-ascend", tag, files, CANN_ENTRYPOINT, environment, "/workspace")


def _without_engine(engine: str) -> Image:
    refusal = f"echo 'This image holds no engine stand-in for {engine}.' >&2; exit 1"
    return Image(f"lab/{engine}", "no-engine", entrypoint=["/bin/sh", "-c", refusal, "--"])
