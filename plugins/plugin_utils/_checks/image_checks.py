"""Checks that an image suits the host's CPU, its chip, the model and the container's user."""

from __future__ import annotations

from ...module_utils._facts import Inspection
from ...module_utils._findings import Findings
from ...module_utils._npu.hardware import family_of
from .._planner.plan import Member, Replica

_ARCHITECTURES = {"aarch64": "arm64", "x86_64": "amd64"}


def check(replica: Replica, member: Member, inspection: Inspection, findings: Findings) -> None:
    name, image = member.service.image, inspection["images"].get(member.service.image)
    if image is None:
        return
    machine = _ARCHITECTURES.get(inspection["machine"], inspection["machine"])
    if image["architecture"] not in (machine, None, ""):
        message = f"{name} is built for {image['architecture']}, and the host is {machine}"
        findings.error("image.architecture", message, f"pull or save it with --platform linux/{machine}")
    found = image["found"]
    # What the build recorded is better evidence than a variable, and that than a tag.
    recorded = (family_of(word.strip("_")) for word in (*found.get("chip", ()), image["soc_version"] or ""))
    built_for = next(filter(None, recorded), None) or replica.engine.hardware_in(name)
    if member.devices and built_for not in (None, member.host.hardware):
        message = f"{name} is built for {built_for}, and the host has {member.host.hardware}"
        findings.error("image.chip", message, "use the image's variant for this hardware")
    model_names = replica.engine.names_in_images(replica.layout.model)
    is_known = not {_normalised(known) for known in found.get("models", ())}.isdisjoint(map(_normalised, model_names))
    if "models" in found and model_names and not is_known and not member.service.setup:
        message = f"{name} does not seem to know the model {model_names[0]}"
        findings.warning("image.model", message, "use an image that is newer than the model")
    user = (member.service.container.user or "0").partition(":")[0]
    users = [entry.split(":") for entry in found.get("users", ())]
    if users and user != "0" and not any(user in (entry[0], entry[2]) for entry in users):
        report = findings.warning if user.isdecimal() else findings.error
        message = f"{name} has no user {user}, and engines look theirs up"
        report("image.user", message, "add it to the image, or use another")


def _normalised(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "")
