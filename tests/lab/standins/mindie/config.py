"""config.json as a whole: its sections, and the rules that tie one key to another."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

from .. import host_network
from ..failure import StartFailure
from . import schema

Section = dict[str, Any]


class Config:
    def __init__(self, content: Any, major_version: int) -> None:
        self._major_version = major_version
        top = self._section("config.json", content)
        self._section("LogConfig", top.get("LogConfig", {}))
        self.server = self._section("ServerConfig", top["ServerConfig"])
        if major_version >= 3:
            self._section("HealthCheckConfig", self.server.get("HealthCheckConfig", {}))
        self.backend = self._section("BackendConfig", top["BackendConfig"])
        self._section("kvPoolConfig", self.backend.get("kvPoolConfig", {}))
        if self.backend["interNodeTLSEnabled"]:
            self._section("interNodeTLSEnabled", self.backend)
        self.schedule = self._section("ScheduleConfig", self.backend["ScheduleConfig"])
        self.deploy = self._section("ModelDeployConfig", self.backend["ModelDeployConfig"])
        if len(self.deploy["ModelConfig"]) != 1:
            _refuse(["ModelConfig should hold exactly one entry"])
        self.model = self._section("ModelConfig", self.deploy["ModelConfig"][0])

        self.address: str = os.environ.get("MIES_CONTAINER_IP") or self.server["ipAddress"]
        from_file = self.server.get("managementIpAddress", self.server["ipAddress"])
        self.management_address = str(os.environ.get("MIES_CONTAINER_MANAGEMENT_IP") or from_file)
        self.port: int = self.server["port"]
        self.management_port: int = self.server.get("managementPort") or self.port
        self.metrics_port: int = self.server["metricsPort"]
        self.group_port: int = self.backend.get("multiNodesInferPort", 1120)
        self.is_multi_node: bool = self.backend["multiNodesInferEnabled"]
        self.is_dmi: bool = self.server["inferMode"] == "dmi"
        self.is_one_dp_rank: bool = self.server["distDPServerEnabled"]
        self.inter_comm_port: int = self.server.get("interCommPort", 1211)
        problems = self._listener_problems(), self._model_problems(), self._schedule_problems(), self._split_problems()
        _refuse([problem for found in problems for problem in found])

    def _section(self, name: str, content: Any) -> Section:
        _refuse(schema.problems(name, content, self._major_version))
        return dict(content)

    def _listener_problems(self) -> Iterator[str]:
        for address in (self.address, self.management_address):
            if not host_network.is_address(address):
                yield f"{address!r} is not an IPv4 or IPv6 address"
            elif address in ("0.0.0.0", "::") and not self.server["allowAllZeroIpListening"]:
                yield f"{address} is not allowed while allowAllZeroIpListening is false"
        if self.port == self.group_port:
            yield "port and multiNodesInferPort cannot be equal"
        if self.address == self.management_address and self.port == self.metrics_port != self.management_port:
            yield "metricsPort cannot equal port unless managementPort does too"

    def _model_problems(self) -> Iterator[str]:
        instances = self.backend["npuDeviceIds"]
        if len(instances) != self.backend["modelInstanceNumber"]:
            yield "The size of npuDeviceIds does not equal modelInstanceNumber"
        for ids in instances:
            if not isinstance(ids, list) or any(type(each) is not int or each < 0 for each in ids):
                yield "npuDeviceIds should hold lists of unsigned integers"
            elif not len(ids) == len(set(ids)) == self.model["worldSize"]:
                yield f"npuDeviceIds {ids} should hold worldSize ({self.model['worldSize']}) distinct ids"
        if self.model["npuMemSize"] == 0:
            yield "npuMemSize should be -1 or above 0"
        for lora in self.deploy.get("LoraModules", []):
            if not isinstance(lora, dict) or lora.get("baseModelName") != self.model["modelName"]:
                yield "The baseModelName of each of LoraModules should equal modelName"
            elif not all(isinstance(lora.get(key), str) and lora[key] for key in ("name", "path")):
                yield "Each of LoraModules needs a name and a path"

    def _split_problems(self) -> Iterator[str]:
        if self.is_dmi and self.server.get("interCommTLSEnabled", True):
            yield "Failed to init grpc communication manager: the stand-in needs interCommTLSEnabled to be false"
        if self.is_dmi and self.deploy.get("LoraModules"):
            yield "LoraModules cannot be used with inferMode dmi"
        if self.is_one_dp_rank != self.schedule.get("distributedEnable", False):
            yield "distDPServerEnabled and distributedEnable should be equal"
        if self.is_one_dp_rank and (self.is_multi_node or not self.is_dmi):
            yield "distDPServerEnabled needs inferMode dmi, and multiNodesInferEnabled to be false"

    def _schedule_problems(self) -> Iterator[str]:
        schedule = self.schedule
        for name in ("maxPrefillBatchSize", "maxPreemptCount", *(["maxN"] if self._major_version >= 3 else [])):
            if schedule.get(name, 0) > schedule["maxBatchSize"]:
                yield f"{name} cannot be greater than maxBatchSize"
        is_waived = self._major_version >= 3 and schedule["templateType"] == "Mix"
        if schedule["maxPrefillTokens"] < self.deploy["maxInputTokenLen"] and not is_waived:
            yield "maxPrefillTokens cannot be less than maxInputTokenLen"
        if schedule["maxPreemptCount"] and not self.model["cpuMemSize"]:
            yield "cpuMemSize cannot be 0 when maxPreemptCount is above 0"
        if schedule.get("policyType") in (1, 2, 3):
            yield "policyType should be 0 or in the range [4, 7]"
        if schedule.get("maxLongPartialPrefills", 1) > schedule.get("maxNumPartialPrefills", 64):
            yield "maxLongPartialPrefills cannot be greater than maxNumPartialPrefills"


def _refuse(problems: list[str]) -> None:
    if problems:
        raise StartFailure("\n".join([*problems, "Checking Config Failed"]))
