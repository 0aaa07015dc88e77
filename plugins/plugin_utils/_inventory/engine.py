"""The part of an engine that is needed to read a service: its names, versions, keys and flags."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

from ...module_utils._findings import Findings
from . import image_tags
from .command_line import CommandLine, Options
from .values import Parser, RawMapping, Version, choice, version_at_start, version_text

# These errors follow from the model, the addresses or the inventory itself, so no release can change them.
_LASTING_ERRORS = (
    *("parallel.heads", "parallel.kv_heads", "parallel.vocabulary", "parallel.intermediate", "model.presharded"),
    *("args.computed", "args.conflict", "host.address", "port.conflict", "port.range", "tls.certificate"),
    *("rank_table.super_pod", "replica.mixed_overrides"),
)


class Assumed(Version):
    """The engine's version as it is assumed for an image whose tag names no version."""


class Doubts(Findings):
    """The findings about a release that is newer than the rules. What the last known release refuses is a warning."""

    def error(self, code: str, message: str, fix: str) -> None:
        if code in _LASTING_ERRORS:
            super().error(code, message, fix)
        else:
            self.warning(code, message, f"{fix}, unless this release has changed that")


class Dialect(NamedTuple):
    """An engine's flags, so that a flag of another engine can be recognised and translated."""

    title: str
    flags: Collection[str]
    # By meaning: the flag, perhaps with a value, or else the key of a service that says it.
    meanings: Mapping[str, str]

    def has(self, name: str) -> bool:
        return name.partition(".")[0] in self.flags

    def equivalent(self, name: str, other: Dialect) -> str:
        """Returns advice on what to use in this engine in place of another engine's flag."""
        meanings = (
            meaning for meaning, usage in other.meanings.items() if usage.split()[0] in (f"--{name}", f"--no-{name}")
        )
        own = next((self.meanings[meaning] for meaning in meanings if meaning in self.meanings), None)
        return f"use {own}" if own else f"remove it: {self.title} has no equivalent"


class EngineInfo(ABC):
    """What the inventory needs from an engine. The planner's `Engine` adds what is needed to run it."""

    name: str
    other_names: Sequence[str] = ()
    oldest: Version
    newest: Version
    dialect: Dialect
    # The keys of `parallel`.
    sizes: Mapping[str, Parser]
    # Keys of a service that only this engine has.
    own_keys: Mapping[str, Parser] = MappingProxyType({})
    # Which of `loras`, `tls` and `kv_pool` the engine supports.
    optional_keys: Collection[str] = ()
    # The containers to run on each of router.hosts. Without a router, clients call the prefill replicas.
    pairing_roles: Sequence[str] = ("router",)
    # Flags that mean the same as a key, such as `port` or `parallel.tp`.
    flag_keys: Mapping[str, str]
    # Exceptions to that, each as the flag, the flag's value and the key's value.
    # These two values differ but do not conflict, and the flag is passed on to the engine.
    flags_beside_keys: Collection[tuple[str, str, str]] = ()
    # Flags that hold a secret, and the variable that does the same.
    secret_flags: Mapping[str, str] = MappingProxyType({})
    repeatable_flags: Collection[str] = ()
    # Every path of the driver that its containers may mount.
    driver_paths: Sequence[str]

    @property
    def key_variable(self) -> str | None:
        """The name of the secret that clients send as their bearer token, if the engine takes a key."""
        return self.secret_flags.get("api-key")

    @abstractmethod
    def name_options(self, line: CommandLine, findings: Findings) -> Iterable[tuple[str, Any]]:
        """Returns each option under its long name, and checks the words before the first flag."""

    @abstractmethod
    def read_options(self, given: Options, version: Version, findings: Findings) -> Options:
        """Checks each option by itself. The result becomes `Service.options`."""

    def implied_keys(self, options: Options) -> RawMapping:
        """Returns defaults for the keys of a service that follow from its options."""
        return {}

    def hardware_in(self, image: str) -> str | None:
        """Returns the hardware that an image's tag names, if it names any."""
        return image_tags.hardware_in(image)

    def version_in(self, image: str) -> Version:
        """Returns the engine's version as an image's tag gives it, or else the newest known."""
        # Rebuilt images put other versions before the engine's, as in cann8.2-910b-vllm0.10.0.
        for pattern in (rf"{self.name}(?:[-_]ascend)?[-_]?v?(\d.*)", r"^v?(\d.*)", r"[-_]v(\d.*)"):
            match = re.search(pattern, image_tags.tag_of(image), re.IGNORECASE)
            if match and (version := version_at_start(match[1])) and version >= self.oldest:
                return version
        return Assumed(self.newest)

    def findings_for(self, version: Version, findings: Findings) -> Findings:
        """Returns where the engine's rules report on this version. It warns if the version is newer than they are."""
        if version <= self.newest:
            return findings
        message = (
            f"{self.dialect.title} {version_text(version)} is newer than {version_text(self.newest)}, "
            "the newest release that the rules know, so their errors are only warnings"
        )
        findings.warning("image.newer", message, "upgrade this collection, or correct engine_version")
        return Doubts(**vars(findings))


def engine_parser(engines: Iterable[EngineInfo]) -> Parser:
    """Returns a parser that turns any name of these engines into its engine."""
    by_name = {name: engine for engine in engines for name in (engine.name, *engine.other_names)}
    return lambda value: by_name[choice(by_name)(value)]
