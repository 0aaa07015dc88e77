"""The variables that apply to a whole run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date

from . import addresses, days, mirrors, service_keys, values
from .fields import section
from .recipes.files import directories
from .workload import Questionnaire, Workload

SETTINGS: dict[str, values.Parser] = {
    "ascend_only": values.names,
    "ascend_prune": values.boolean,
    "ascend_owner": values.matching(r"[A-Za-z0-9][\w-]{0,62}", "letters, digits, - and _"),
    "ascend_ignore_findings": values.names,
    "ascend_plan_file": values.text,
    "ascend_gateway_image": service_keys.image_reference,
    "ascend_gateway_address": addresses.host_address,
    "ascend_logs_dir": values.text,
    "ascend_ping_matrix": values.boolean,
    "ascend_tasks": values.text,
    "ascend_reboot": values.boolean,
    "ascend_reboot_timeout": values.integer(1),
    "ascend_read_ahead": values.boolean,
    "ascend_load_test": values.boolean,
    "ascend_health_file": values.text,
    "ascend_npu_exporter_port": values.integer(1, 65535),
    "ascend_registries": section,
    "ascend_report_file": values.text,
    "ascend_inventory_file": values.text,
    "ascend_services_file": values.text,
    "ascend_overwrite": values.boolean,
    "ascend_monitoring_dir": values.text,
    "ascend_recipe_paths": directories,
    "ascend_recipes_file": values.text,
    "ascend_image_mirrors": mirrors.parse,
    "ascend_benchmark": section,
    "ascend_benchmark_file": values.text,
    "ascend_benchmark_compare": values.text,
    "ascend_evaluate": section,
    "ascend_evaluate_file": values.text,
    "ascend_history_file": values.text,
    "ascend_since": days.first_day,
    "ascend_until": days.last_day,
    "ascend_usage_file": values.text,
    "ascend_to": values.integer(1),
    "ascend_failover": values.boolean,
    "ascend_failback": values.boolean,
    "ascend_allow_downtime": values.boolean,
}


@dataclass(frozen=True)
class Settings:
    """The run's settings. Each field is the variable of that name with ascend_ before it."""

    only: Sequence[str] = ()
    prune: bool = False
    owner: str = "default"
    ignore_findings: Sequence[str] = ()
    plan_file: str | None = None
    report_file: str | None = None
    inventory_file: str | None = None
    services_file: str | None = None
    recipes_file: str | None = None
    recipe_paths: Sequence[str] = ()
    image_mirrors: Mapping[str, str] = field(default_factory=dict)
    overwrite: bool = False
    monitoring_dir: str = "ascend-monitoring"
    logs_dir: str = "ascend-logs"
    gateway_image: str = "haproxy:3.0"
    gateway_address: str | None = None
    ping_matrix: bool = False
    tasks: str | None = None
    reboot: bool = False
    # In seconds. A server with eight cards takes about ten minutes, and longer after new firmware.
    reboot_timeout: int = 1800
    read_ahead: bool = True
    load_test: bool = False
    health_file: str | None = None
    npu_exporter_port: int | None = None
    benchmark: Workload = field(default_factory=Workload)
    benchmark_file: str | None = None
    benchmark_compare: str | None = None
    evaluate: Questionnaire = field(default_factory=Questionnaire)
    evaluate_file: str | None = None
    history_file: str | None = None
    since: date | None = None
    until: date | None = None
    usage_file: str | None = None
    to: int | None = None
    failover: bool = False
    failback: bool = False
    allow_downtime: bool = False
    # By registry, its user and password.
    registries: Mapping[str, tuple[str, str]] = field(default_factory=dict, repr=False)
    # A run must not go on with a default in place of a setting that it could not read.
    understood: bool = True
