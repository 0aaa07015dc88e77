"""The keys that MindIE reads from config.json, with their types and ranges."""

from __future__ import annotations

from typing import Any

from ..._inventory import addresses, values
from . import daemons
from .options import OPTIONS, SIZE_FLAGS, mapping_with
from .sections import BACKEND, DEPLOY, LOG, MODEL, SCHEDULE, SERVER

_SCHEDULE_SWITCHES = "dynamicBatchSizeEnable distributedEnable splitType splitStartType enableSplit enablePrefixCache"
_ADAPTER = mapping_with(dict.fromkeys(("name", "path", "baseModelName"), values.literal), required=True)


def as_given(value: Any) -> Any:
    return value


def _adapters(value: Any) -> list[Any]:
    if not isinstance(value, list):
        raise values.BadValue("is not a list", "use the key loras")
    return [_ADAPTER(entry) for entry in value]


PARSERS: dict[tuple[str, str], values.Parser] = {
    **{option.lands: option.parser for option in OPTIONS.values() if isinstance(option.lands, tuple)},
    **{(SERVER, key): values.integer(1024, 65535) for key in daemons.PORT_KEYS},
    (BACKEND, "multiNodesInferPort"): values.integer(1024, 65535),
    (BACKEND, "tokenizerProcessNumber"): values.integer(1, 32),
    # 3.0 also takes -1, 0 and 1.
    (DEPLOY, "truncation"): lambda value: (values.integer(-1, 1) if type(value) is int else values.boolean)(value),
    **{(SERVER, key): addresses.address for key in ("ipAddress", "managementIpAddress")},
    (SERVER, "maxRequestLength"): values.integer(1, 100),
    (SERVER, "maxJsonDepth"): values.integer(10, 100),
    (DEPLOY, "speculationGamma"): values.integer(0),
    (MODEL, "npuMemSize"): lambda value: -1 if str(value) == "-1" else values.integer(1)(value),
    (SCHEDULE, "templateName"): values.choice(("Standard_LLM",)),
    (SCHEDULE, "maxN"): values.integer(1, 8192),
    (SCHEDULE, "stageSelectPolicy"): values.integer(0, 2),
    **{(SCHEDULE, key): values.integer(1, 64) for key in ("maxNumPartialPrefills", "maxLongPartialPrefills")},
    (SCHEDULE, "longPrefillTokenThreshold"): values.integer(1, 8192),
    (SCHEDULE, "prefillChunkSize"): values.integer(0),
    (MODEL, "backendType"): values.choice(("atb", "ms", "torch")),
    (SCHEDULE, "templateType"): values.choice(("Standard", "Mix")),
    (SERVER, "HealthCheckConfig"): mapping_with({"npuUsageThreshold": values.integer(0, 100)}),
    (SERVER, "layerwiseDisaggregated"): values.boolean,
    (BACKEND, "backendName"): values.matching(r"(?=.{1,50}$)[a-z]+(_[a-z]+)*", "at most 50 small letters and _"),
    (DEPLOY, "LoraModules"): _adapters,
    (MODEL, "modelInstanceType"): values.choice(("Standard", "StandardMock", "TargetModel", "AssistantModel")),
    (MODEL, "plugin_params"): as_given,
    (MODEL, "modelCutPolicy"): as_given,
    **{(MODEL, key): values.integer(-1) for key in SIZE_FLAGS.values()},
    **{(SCHEDULE, key): values.boolean for key in _SCHEDULE_SWITCHES.split()},
    (LOG, "dynamicLogLevelValidHours"): values.integer(1, 168),
    **{(LOG, key): values.literal for key in ("dynamicLogLevel", "dynamicLogLevelValidTime", "logLevel", "logPath")},
    **{(LOG, key): values.integer(0) for key in ("logFileSize", "logFileNum")},
}
SINCE_3_0 = ((SERVER, "maxJsonDepth"), (SERVER, "HealthCheckConfig"), (SCHEDULE, "maxN"))
