"""Names and finds the parts of MindIE's config.json."""

from __future__ import annotations

from typing import Any

SERVER = "ServerConfig"
BACKEND = "BackendConfig"
DEPLOY = "ModelDeployConfig"
MODEL = "ModelConfig"
SCHEDULE = "ScheduleConfig"
LOG = "LogConfig"

# One of MindIE's JSON files, or a section of it. `mindie_config` may add any key.
Config = dict[str, Any]


def sections(config: Config) -> dict[str, Config]:
    deploy = config[BACKEND][DEPLOY]
    return {
        SERVER: config[SERVER],
        BACKEND: config[BACKEND],
        DEPLOY: deploy,
        MODEL: deploy[MODEL][0],
        SCHEDULE: config[BACKEND][SCHEDULE],
        LOG: config[LOG],
    }


def nested(value: Any, *keys: str) -> Config:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}
