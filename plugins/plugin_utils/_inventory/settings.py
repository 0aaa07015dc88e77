"""Declares each variable that applies to a whole run, once. The reader, the schemas and the manual's table follow it.

To add a setting, give it a field in `Settings`, and run tools/schemas.py.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import date
from typing import Any, NamedTuple

from . import addresses, mirrors, service_keys, values
from .fields import section
from .recipes.files import directories
from .workload import Questionnaire, Workload


class Setting(NamedTuple):
    parser: values.Parser
    # Its line in the manual, as Markdown.
    meaning: str
    default: Any


def setting(parser: values.Parser, meaning: str, default: Any = None, *, is_secret: bool = False) -> Any:
    """Returns a field of `Settings`. `meaning` is its line in the manual."""
    # pylint: disable=invalid-field-call
    metadata = {"setting": Setting(parser, meaning, default)}
    if isinstance(default, dict):  # A dataclass refuses a default that could be changed.
        return field(default_factory=default.copy, repr=not is_secret, metadata=metadata)
    return field(default=default, repr=not is_secret, metadata=metadata)


@dataclass(frozen=True)
class Settings:
    """Each field is the variable of that name with ascend_ before it. The manual lists them in this order."""

    # What a run may change.
    only: Sequence[str] = setting(
        values.names, "Services or replicas, by name: `-e ascend_only=qwen,deepseek-npu-01-0`", default=()
    )
    prune: bool = setting(
        values.boolean, "Lets `deploy` remove replicas that the inventory no longer describes", default=False
    )
    allow_downtime: bool = setting(
        values.boolean,
        "Lets a run take away the only replica that serves, of a service that should have several",
        default=False,
    )
    failover: bool = setting(
        values.boolean, "Lets `deploy` move replicas [off dead hosts and devices](operations.md#moves)", default=False
    )
    failback: bool = setting(
        values.boolean, "Lets `deploy` move replicas [home from spares](operations.md#spares)", default=False
    )
    to: int | None = setting(values.integer(1), "The number of the deployment that `rollback` goes to")
    owner: str = setting(
        values.matching(r"[A-Za-z0-9][\w-]{0,62}", "letters, digits, - and _"),
        "Whose containers these are, where several inventories share hosts",
        default="default",
    )

    # Checks and starts.
    ignore_findings: Sequence[str] = setting(
        values.names, "Codes of [errors to lower to warnings](findings.md)", default=()
    )
    ping_matrix: bool = setting(
        values.boolean, "Pings every device of a replica from every device of its other hosts", default=False
    )
    load_test: bool = setting(
        values.boolean, "Has `health` [measure the idle links](health.md#the-load-test)", default=False
    )
    read_ahead: bool = setting(
        values.boolean, "Has an update [read the weights](starts.md) before it drains a replica", default=True
    )

    # Gateways, images and recipes.
    gateway_address: str | None = setting(
        addresses.host_address, "One address that [floats between the gateway hosts](gateway.md#several-gateway-hosts)"
    )
    gateway_image: str = setting(
        service_keys.image_reference,
        "The image of the endpoint and [the gateways](gateway.md), unless they name their own",
        default="haproxy:3.0",
    )
    # By registry, its user and password.
    registries: Mapping[str, tuple[str, str]] = setting(
        section, "[Logins for registries](images.md#logins)", default={}, is_secret=True
    )
    image_mirrors: Mapping[str, str] = setting(
        mirrors.parse, "[Registries to pull from in place of others](recipes.md#mirrors)", default={}
    )
    recipe_paths: Sequence[str] = setting(
        directories, "Directories with [your own recipes](recipes.md#your-own-recipes)", default=()
    )

    # Maintenance.
    tasks: str | None = setting(values.text, "The file of tasks that `maintain` [runs on each host](maintenance.md)")
    reboot: bool = setting(values.boolean, "Has `maintain` reboot each host after those tasks", default=False)
    # A server with eight cards takes about ten minutes, and longer after new firmware.
    reboot_timeout: int = setting(values.integer(1), "The seconds that a reboot may take", default=1800)

    # Measuring.
    benchmark: Workload = setting(section, "[The load](benchmark.md) of `benchmark`", default=Workload())
    benchmark_compare: str | None = setting(values.text, "An earlier file of `benchmark` to compare with")
    evaluate: Questionnaire = setting(section, "[The questions](evaluate.md) of `evaluate`", default=Questionnaire())
    since: date | None = setting(values.first_day, "The first of [the days that `usage` sums](usage.md)")
    until: date | None = setting(values.last_day, "The last of those days")
    npu_exporter_port: int | None = setting(
        values.port, "The port of [the vendor's npu-exporter](health.md#alerts), for `monitoring`"
    )

    # Files on the controller.
    plan_file: str | None = setting(values.text, "Where to write [the plan file](#the-plan-file)")
    report_file: str | None = setting(
        values.text,
        "Where `plan`, `preflight`, `deploy`, `status`, `health` and `benchmark` write [an HTML page](report.md)",
    )
    health_file: str | None = setting(values.text, "Where `health` writes its findings")
    history_file: str | None = setting(values.text, "Where `history` writes the deployments")
    usage_file: str | None = setting(values.text, "Where `usage` writes its sums")
    benchmark_file: str | None = setting(values.text, "Where `benchmark` writes [its results](benchmark.md#the-file)")
    evaluate_file: str | None = setting(values.text, "Where `evaluate` writes [its results](evaluate.md#the-file)")
    recipes_file: str | None = setting(values.text, "Where `recipes` writes [its list](recipes.md#listing-them)")
    inventory_file: str | None = setting(values.text, "Where `discover` writes the inventory")
    services_file: str | None = setting(values.text, "Where `import_services` writes the services")
    overwrite: bool = setting(
        values.boolean, "Lets `discover` and `import_services` replace a file that differs", default=False
    )
    logs_dir: str = setting(values.text, "Where `logs` and `bug_report` write", default="ascend-logs")
    monitoring_dir: str = setting(values.text, "Where `monitoring` writes", default="ascend-monitoring")

    # This is no variable. It is false if a setting could not be read: a run must not go on with the default instead.
    understood: bool = True


# Both are by the name of the variable.
DECLARED: dict[str, Setting] = {
    f"ascend_{declared.name}": declared.metadata["setting"] for declared in fields(Settings) if declared.metadata
}
SETTINGS: dict[str, values.Parser] = {name: declared.parser for name, declared in DECLARED.items()}
