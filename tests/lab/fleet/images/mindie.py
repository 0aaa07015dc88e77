"""MindIE's images, in both install layouts."""

from __future__ import annotations

import json

from ...standins.mindie import install, motor_config
from ...standins.mindie.shipped import shipped_config
from ..standin_files import entry_script
from .image import LIBRARY, Image

_PRODUCT = {"a2": "800I-A2", "a3": "800I-A3", "310p": "300I-Duo"}
_MOTOR = ("controller", "coordinator")


def images(hardware: str, common: dict[str, str]) -> dict[str, Image]:
    tag = f"{_PRODUCT[hardware]}-py311-openeuler24.03-lts"
    return {
        "mindie": Image("ascendhub/mindie", f"2.3.0-{tag}", {**common, **classic_files()}),
        "mindie_wheel": Image("ascendhub/mindie", f"3.0.0-{tag}", {**common, **_wheel_files()}),
    }


def _files(layout: install.Layout, name: str, script: str, own_exports: str) -> dict[str, str]:
    return {
        layout.daemon: entry_script(LIBRARY, "mindie.daemon", repr(name)),
        layout.default_config: json.dumps(shipped_config(), indent=4),
        **{
            f"{layout.motor}/{path}": json.dumps(content, indent=4)
            for path, content in motor_config.shipped_files().items()
        },
        **{
            f"{layout.motor}/bin/ms_{program}": entry_script(LIBRARY, f"mindie.{program}", repr(name))
            for program in _MOTOR
        },
        script: f"""\
rm -rf /dev/shm/*
export {own_exports}
export LD_LIBRARY_PATH={layout.libraries}:$LD_LIBRARY_PATH
export MINDIE_LOG_TO_STDOUT=0 MINDIE_LOG_TO_FILE=1 MINDIE_LOG_LEVEL=info
export HCCL_BUFFSIZE=120 TASK_QUEUE_ENABLE=1
""",
    }


def classic_files() -> dict[str, str]:
    exports = (
        f"MIES_INSTALL_PATH={install.CLASSIC.home} MINDIE_LLM_HOME_PATH=/usr/local/Ascend/mindie/latest/mindie-llm"
    )
    return {
        **_files(install.CLASSIC, "classic", "/usr/local/Ascend/mindie/set_env.sh", exports),
        f"{install.CLASSIC.models}/set_env.sh": f"export ATB_SPEED_HOME_PATH={install.CLASSIC.models}\n",
    }


def _wheel_files() -> dict[str, str]:
    exports = f"MINDIE_LLM_HOME_PATH={install.WHEEL.home} GRPC_POLL_STRATEGY=poll ASCEND_GLOBAL_LOG_LEVEL=3"
    return {
        **_files(install.WHEEL, "wheel", f"{install.WHEEL.home}/set_env.sh", exports),
        f"{install.WHEEL.home}/__init__.py": "",
        f"{install.WHEEL.models}/__init__.py": "",
        f"{install.WHEEL.motor}/__init__.py": "",
        **{f"/usr/local/bin/mindie_motor_{name}": entry_script(LIBRARY, f"mindie.{name}") for name in _MOTOR},
        # Debian's Python does not look in site-packages by itself.
        "/usr/lib/python3/dist-packages/mindie.pth": f"{install.SITE_PACKAGES}\n",
    }
