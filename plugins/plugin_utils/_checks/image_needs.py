"""Which hosts need which image, and from where they get it."""

from __future__ import annotations

from typing import Any

from ...module_utils._findings import Findings
from .._inventory import images
from .._inventory.service import Service
from .._inventory.snapshot import Inventory
from .._planner.plan import Member, Replica
from .._planner.weights_size import GIB
from .._state.generation import image_id
from .._state.situation import Outcome, Situation
from .._words import listed
from . import inspection


def source_of(inventory: Inventory, service: Service, image: str) -> dict[str, Any]:
    """An archive stands in for the registry. Another image than the service's own comes from it only if it is there."""
    archive = inventory.snapshot.archives.get(service.image_archive or "")
    is_own = any(image == pool.image for pool in service.pools if pool.has_devices)
    if archive and not is_own and service.pull != "never" and images.lacks(archive, image):
        archive = None
    # Of a compressed archive that is not known, so the registry is the next to try.
    may_pull = service.pull != "never" and not (archive and is_own)
    return {"name": image, "pull": service.pull, "archive": archive, "may_pull": may_pull}


def gateway_sources(inventory: Inventory) -> dict[str, dict[str, Any]]:
    return {
        service.name: source_of(inventory, service, service.gateway.image or inventory.settings.gateway_image)
        for service in inventory.services.values()
        if service and service.gateway
    }


def check_archives(inventory: Inventory) -> None:
    """With no host asked, it is not known whether any needs them."""
    for pool in (pool for service in filter(None, inventory.services.values()) for pool in service.pools):
        problem = archive_problem(source_of(inventory, pool, pool.image))
        if problem:
            inventory.findings.about(pool.name).warning("image.archive", *problem)


def note(situation: Situation, replica: Replica, outcome: Outcome) -> None:
    for member in replica.members:
        host, image = member.host.name, member.service.image
        findings = situation.findings.about(replica.service.name, [host])
        source = source_of(situation.plan.inventory, replica.service, image)
        failure = situation.contact.failed_pulls.get(host, {}).get(image)
        if failure and source["archive"]:
            findings.refuse("image.archive", f"cannot load {image}: {failure}", "mend that, and run again")
        elif failure:
            fix = "check the reference, that the host reaches the registry, and its login in ascend_registries"
            findings.refuse("image.pull", f"cannot pull {image}: {failure}", fix)
        elif _is_wanted(member, source, findings):
            pulls = outcome.pulls.setdefault(host, [])
            if all(pull["name"] != image for pull in pulls):
                pulls.append({**source, **inspection.image_order(member)})


def _is_wanted(member: Member, source: dict[str, Any], findings: Findings) -> bool:
    present, archive = image_id(member), source["archive"]
    if present and (source["pull"] != "always" or (archive and images.id_in(archive, source["name"]) == present)):
        return False
    if not archive and source["pull"] == "never":
        message = f"{source['name']} is not on the host, and pull is never"
        findings.refuse("image.missing", message, "set image_archive, or pull: missing")
        return False
    problem = archive_problem(source) or (archive and _lack_of_room(member, archive))
    if problem:
        findings.refuse("image.archive", *problem)
    return not problem


def archive_problem(source: dict[str, Any]) -> tuple[str, str] | None:
    archive, image = source["archive"], source["name"]
    fix = f"write it with `docker save -o FILE {image}`"
    if archive and archive["problem"]:
        return f"image_archive {archive['path']} {archive['problem']}", fix
    if archive and "@" in image:
        return f"an archive keeps no digest, so {image} cannot be found in it", "name the image by its tag"
    if archive and images.lacks(archive, image):
        return f"{archive['path']} holds {listed(archive['ids'], most=4) or 'no tagged image'}, not {image}", fix
    return None


def _lack_of_room(member: Member, archive: dict[str, Any]) -> tuple[str, str] | None:
    """The least that is certain. The host checks again, for the copy and the image together."""
    inspected = (member.host.seen or {}).get("inspection") or {}
    storage = inspected.get("image_storage")
    free = inspected.get("free_bytes", {}).get(storage, archive["bytes"])
    if free >= archive["bytes"]:
        return None
    return (
        f"{storage} has {free / GIB:.2f} GiB free, and the image takes {archive['bytes'] / GIB:.2f}",
        "make room there",
    )
