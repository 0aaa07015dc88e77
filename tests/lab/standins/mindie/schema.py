"""The keys of config.json, one at a time: presence, type and range. Unknown keys pass, as in MindIE."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from ..host_network import is_address

UINT_MAX = 2**32 - 1


@dataclass(frozen=True)
class Key:
    types: tuple[type, ...]
    low: int = 0
    high: int = UINT_MAX
    pattern: str = ".*"
    required: bool = True

    def problem(self, value: Any) -> str | None:
        # Not isinstance: to Python a boolean is an integer.
        if type(value) not in self.types:
            return f"should be of type {self.types[0].__name__}, but is {value!r}"
        if type(value) is int and not self.low <= value <= self.high:
            return f"should be in the range [{self.low}, {self.high}], but is {value}"
        if type(value) is str and not re.fullmatch(self.pattern, value, re.DOTALL):
            return f"should match {self.pattern}, but is {value!r}"
        return None


def number(low: int = 0, high: int = UINT_MAX) -> Key:
    return Key((int,), low, high)


def text(pattern: str = ".*") -> Key:
    return Key((str,), pattern=pattern)


def optional(**keys: Key) -> dict[str, Key]:
    return {name: replace(key, required=False) for name, key in keys.items()}


SWITCH, OBJECT, LIST, PORT = Key((bool,)), Key((dict,)), Key((list,)), number(1024, 65535)
# How the keys of the business, management and metrics planes begin.
TLS_PLANES = ("tls", "managementTls", "metricsTls")

TOP = {
    "Version": text(),
    "ServerConfig": OBJECT,
    "BackendConfig": OBJECT,
    **optional(LogConfig=OBJECT, EnableDynamicAdjustTimeoutConfig=SWITCH),
}
LOG = optional(dynamicLogLevel=text(), dynamicLogLevelValidHours=number(1, 168), dynamicLogLevelValidTime=text())
SERVER = {
    "ipAddress": text(),
    "port": PORT,
    "metricsPort": PORT,
    "allowAllZeroIpListening": SWITCH,
    "maxLinkNum": number(1, 4096),
    "httpsEnabled": SWITCH,
    "inferMode": text("standard|dmi"),
    "tokenTimeout": number(1, 3600),
    "e2eTimeout": number(1, 65535),
    "distDPServerEnabled": SWITCH,
    **optional(managementIpAddress=text(), managementPort=PORT, interCommPort=PORT, interCommTLSEnabled=SWITCH),
    **optional(fullTextEnabled=SWITCH, openAiSupport=text(), maxRequestLength=number(1, 100)),
    **optional(tlsCaPath=text()),
    **optional(**{f"{plane}{name}": text() for plane in TLS_PLANES for name in ("Cert", "Pk", "CrlPath")}),
    **optional(**{f"{plane}{name}": LIST for plane in TLS_PLANES for name in ("CaFile", "CrlFiles")}),
}
BACKEND = {
    "backendName": text("(?=.{1,50}$)[a-z]+(_[a-z]+)*"),
    "modelInstanceNumber": number(1, 10),
    "npuDeviceIds": LIST,
    "tokenizerProcessNumber": number(1, 32),
    "multiNodesInferEnabled": SWITCH,
    "interNodeTLSEnabled": SWITCH,
    "ModelDeployConfig": OBJECT,
    "ScheduleConfig": OBJECT,
    **optional(multiNodesInferPort=PORT, kvPoolConfig=OBJECT),
}
INTER_NODE_TLS = {
    **{f"interNodeTls{name}": text() for name in ("CaPath", "Cert", "Pk", "CrlPath")},
    **{f"interNodeTls{name}": LIST for name in ("CaFiles", "CrlFiles")},
}
KV_POOL = optional(backend=text("|unifiedcache|mooncake"), configPath=text(".{0,500}"), asyncWrite=SWITCH)
DEPLOY = {
    "maxSeqLen": number(1),
    "maxInputTokenLen": number(1, 4194304),
    "ModelConfig": LIST,
    **optional(truncation=SWITCH, speculationGamma=number(), maxLoras=number(), maxLoraRank=number(), LoraModules=LIST),
}
MODEL = {
    "modelName": text("[A-Za-z0-9]([A-Za-z0-9_.-]{0,254}[A-Za-z0-9])?"),
    "modelWeightPath": text(r"(?!.*\.\.)[A-Za-z0-9_./-]+"),
    "worldSize": number(1),
    "cpuMemSize": number(),
    "npuMemSize": number(-1),
    "backendType": text("atb|ms"),
    "trustRemoteCode": SWITCH,
    **optional(modelInstanceType=text("Standard|StandardMock|TargetModel|AssistantModel")),
    **optional(**dict.fromkeys(("dp", "cp", "sp"), number(1))),
    **optional(**dict.fromkeys(("tp", "pp", "moe_tp", "moe_ep"), number(-1))),
    **optional(plugin_params=Key((str, dict), pattern=".{0,1024}"), models=OBJECT),
}
SCHEDULE = {
    "templateType": text("Standard|Mix"),
    "templateName": text("Standard_LLM"),
    "cacheBlockSize": number(1, 128),
    "maxBatchSize": number(1, 5000),
    "maxPrefillBatchSize": number(),
    "maxPrefillTokens": number(1, 4194304),
    "maxIterTimes": number(1),
    "maxPreemptCount": number(),
    "prefillTimeMsPerReq": number(0, 1000),
    "decodeTimeMsPerReq": number(0, 1000),
    "prefillPolicyType": number(0, 3),
    "decodePolicyType": number(0, 3),
    "supportSelectBatch": SWITCH,
    "maxQueueDelayMicroseconds": number(500, 1000000),
    **optional(maxFirstTokenWaitTime=number(0, 3600000), stageSelectPolicy=number(0, 2), policyType=number(0, 7)),
    **optional(prefillExpectedTime=number(1, 10000), decodeExpectedTime=number(1, 10000)),
    **optional(maxNumPartialPrefills=number(1, 64), maxLongPartialPrefills=number(1, 64)),
    **optional(longPrefillTokenThreshold=number(1, 8192)),
    **optional(**dict.fromkeys(("prefillChunkSize", "splitChunkTokens", "splitStartBatchSize"), number())),
    **optional(bufferResponseEnabled=SWITCH, dynamicBatchSizeEnable=SWITCH, distributedEnable=SWITCH),
    **optional(splitType=SWITCH, splitStartType=SWITCH, enableSplit=SWITCH, enablePrefixCache=SWITCH),
}

SECTIONS = {
    "config.json": TOP,
    "LogConfig": LOG,
    "ServerConfig": SERVER,
    "HealthCheckConfig": {},
    "BackendConfig": BACKEND,
    "interNodeTLSEnabled": INTER_NODE_TLS,
    "kvPoolConfig": KV_POOL,
    "ModelDeployConfig": DEPLOY,
    "ModelConfig": MODEL,
    "ScheduleConfig": SCHEDULE,
}
CHANGED_IN_3 = {
    "ServerConfig": optional(maxJsonDepth=number(10, 100), HealthCheckConfig=OBJECT),
    "HealthCheckConfig": optional(npuUsageThreshold=number(0, 100)),
    "kvPoolConfig": optional(backend=text("|unifiedcache|mooncake|memcache")),
    "ModelDeployConfig": optional(truncation=Key((bool, int), -1, 1)),
    "ModelConfig": {"backendType": text("atb|ms|torch")},
    "ScheduleConfig": {"maxBatchSize": number(1, 819200), **optional(maxN=number(1, 8192))},
}


def problems(section: str, content: Any, major_version: int) -> list[str]:
    keys = {**SECTIONS[section], **(CHANGED_IN_3.get(section, {}) if major_version >= 3 else {})}
    return key_problems(section, content, keys)


def key_problems(section: str, content: Any, keys: Mapping[str, Any], addresses: tuple[str, ...] = ()) -> list[str]:
    """A mapping in place of a Key stands for an object with those keys."""
    if not isinstance(content, dict):
        return [f"{section} should be an object"]
    found = []
    for name, key in keys.items():
        if not isinstance(key, Key):
            found += key_problems(f"{section}.{name}", content.get(name), key)
        elif name in content:
            problem = key.problem(content[name])
            found += [f"{section}.{name} {problem}"] if problem else []
        elif key.required:
            found.append(f"{section}: missing compulsory field {name}")
    return found or [f"{section}.{name} is not an address" for name in addresses if not is_address(content[name])]
