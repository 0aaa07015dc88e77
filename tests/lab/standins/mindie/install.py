"""The two ways in which MindIE is installed."""

from __future__ import annotations

from dataclasses import dataclass

SITE_PACKAGES = "/usr/local/lib/python3.11/site-packages"


@dataclass(frozen=True)
class Layout:
    major_version: int
    home: str
    daemon: str
    # The model library, which ATB_SPEED_HOME_PATH must name.
    models: str
    # Where the controller and the coordinator are.
    motor: str

    @property
    def default_config(self) -> str:
        return f"{self.home}/conf/config.json"

    @property
    def libraries(self) -> str:
        return f"{self.home}/lib"


_SERVICE = "/usr/local/Ascend/mindie/latest/mindie-service"
CLASSIC = Layout(2, _SERVICE, f"{_SERVICE}/bin/mindieservice_daemon", "/usr/local/Ascend/atb-models", _SERVICE)
WHEEL = Layout(
    3,
    f"{SITE_PACKAGES}/mindie_llm",
    "/usr/local/bin/mindie_llm_server",
    f"{SITE_PACKAGES}/atb_llm",
    f"{SITE_PACKAGES}/mindie_motor",
)
LAYOUTS = {"classic": CLASSIC, "wheel": WHEEL}
