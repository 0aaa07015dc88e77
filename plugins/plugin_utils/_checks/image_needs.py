"""Which hosts need which image, and from where they get it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple, cast

from ...module_utils._facts import ImageQuery
from ...module_utils._findings import Findings
from ...module_utils._formats import Build
from ...module_utils._messages import Pull
from .._inventory import images
from .._inventory.service import Service
from .._inventory.snapshot import Inventory
from .._planner.plan import Member, Replica
from .._planner.weights_size import GIB
from .._state.builds import tagged_build
from .._state.observations import PullKey, pull_key
from .._state.pins import NOTHING_ELSE
from .._state.situation import Situation
from .._words import listed
from . import inspection


class ImageSource(NamedTuple):
    name: str
    # The service's `pull`: missing, always or never.
    policy: str
    archive: images.Archive | None
    may_pull: bool

    @property
    def archive_problem(self) -> tuple[str, str] | None:
        """Why the archive cannot give the image, and the fix."""
        archive, fix = self.archive, f"write it with `docker save -o FILE {self.name}`"
        if archive and archive["problem"]:
            return f"image_archive {archive['path']} {archive['problem']}", fix
        if archive and "@" in self.name:
            return f"an archive keeps no digest, so {self.name} cannot be found in it", "name the image by its tag"
        if archive and images.lacks(archive, self.name):
            return (
                f"{archive['path']} holds {listed(archive['ids'] or (), most=4) or 'no tagged image'}, not {self.name}",
                fix,
            )
        return None

    @property
    def can_be_brought(self) -> bool:
        return self.may_pull or (self.archive is not None and not self.archive_problem)

    def pull_of(self, query: ImageQuery, build: Build | None = None) -> Pull:
        archive = None if self.archive_problem else self.archive
        path, size = (archive["path"], archive["bytes"]) if archive else (None, 0)
        source = {"may_pull": self.may_pull, "registry": images.registry_of(self.name), "build": build}
        return cast(Pull, {**query, **source, "archive": path, "archive_bytes": size, "copy": None})


def source_of(inventory: Inventory, service: Service, image: str) -> ImageSource:
    """An archive replaces the registry. Other images than the service's own come from it only if it has them."""
    archive = inventory.snapshot.archives.get(service.image_archive or "")
    is_own = any(image == pool.image for pool in service.pools if pool.has_devices)
    if archive and not is_own and service.pull != "never" and images.lacks(archive, image):
        archive = None
    # What a compressed archive holds is not known, so for another image the registry is tried next.
    return ImageSource(image, service.pull, archive, may_pull=service.pull != "never" and not (archive and is_own))


def check_archives(inventory: Inventory) -> None:
    """For plan.yml, which cannot know whether a host needs the archives, and so only warns."""
    for pool in (pool for service in filter(None, inventory.services.values()) for pool in service.pools):
        if problem := source_of(inventory, pool, pool.image).archive_problem:
            inventory.findings.about(pool.name).warning("image.archive", *problem)


def pulls_for(situation: Situation, replicas: Iterable[Replica]) -> dict[PullKey, Pull]:
    """Returns the pulls that are still to be tried, and reports the pulls that have failed."""
    pulls: dict[PullKey, Pull] = {}
    for replica in replicas:
        for member in replica.members:
            host, findings = member.host.name, situation.findings.about(replica.service.name, [member.host.name])
            source = source_of(situation.plan.inventory, replica.service, member.service.image)
            follows_tag = source.policy == "always" and situation.intent.deploys
            # With `pull: always` the tag is asked first. A host that then lags behind the others gets their build.
            has_pulled_the_tag = situation.observations.pulls.get((host, source.name, ""), "not tried") is None
            takes_the_tag = follows_tag and not has_pulled_the_tag
            pull = source.pull_of(inspection.image_order(member), None if takes_the_tag else member.build)
            key = pull_key(host, pull)
            if key in situation.observations.pulls:
                _report_failure(situation, replica, key, source, findings)
            elif _is_wanted(member, source, takes_the_tag, findings, replica.service.name in situation.pins):
                pulls.setdefault(key, pull)
    return pulls


def report_failed_pull(situation: Situation, key: PullKey, source: ImageSource, findings: Findings) -> None:
    failure = situation.observations.pulls.get(key)
    if failure and source.archive:
        findings.refuse("image.archive", f"cannot load {source.name}: {failure}", "mend that, and run again")
    elif failure:
        fix = "check the reference, that the host reaches the registry, and its login in ascend_registries"
        findings.refuse("image.pull", f"cannot pull {source.name}: {failure}", fix)


def warn_of_moved_tags(situation: Situation, replicas: Iterable[Replica]) -> None:
    for replica in (replica for replica in replicas if replica.service.name not in situation.pins):
        builds = {
            member.build["content"]
            for member in replica.members
            if member.build and member.host.seen and not member.launch.outlasts_its_image
        }
        if not builds:
            continue
        for member in replica.members:
            if (tagged := tagged_build(member)) and tagged["content"] not in builds:
                message = (
                    f"{member.service.image} now stands for another build there than the one that the service runs"
                )
                fix = "to roll the new build out, change revision or set pull: always"
                situation.findings.about(replica.service.name, [member.host.name]).warning("image.moved", message, fix)


def _report_failure(
    situation: Situation, replica: Replica, key: PullKey, source: ImageSource, findings: Findings
) -> None:
    failure = situation.observations.pulls[key]
    if failure and replica.service.name in situation.pins:
        _refuse_as_gone(source, failure, findings)
    else:
        report_failed_pull(situation, key, source, findings)


def _refuse_as_gone(source: ImageSource, why: str, findings: Findings) -> None:
    message = f"the build of {source.name} that the pinned version had is not on the host: {why}"
    findings.refuse("rollback.gone", message, f"bring that back, or {NOTHING_ELSE}")


def _is_wanted(member: Member, source: ImageSource, takes_the_tag: bool, findings: Findings, is_pinned: bool) -> bool:
    archive, tagged = source.archive, tagged_build(member)
    present = member.host.facts["images"].get(source.name) if takes_the_tag else member.image_id
    is_same_as_in_archive = (
        present and archive and images.holds(archive, source.name, present, tagged and tagged["content"])
    )
    if present and (not takes_the_tag or is_same_as_in_archive):
        return False
    # Under a pin the host is asked all the same: it may have the build without its tag.
    if not archive and source.policy == "never" and not is_pinned:
        if tagged:
            message = f"{source.name} is another build on this host than on the service's other hosts"
            findings.refuse("image.differs", message, "load the same build on all of them, or set image_archive")
        else:
            message = f"{source.name} is not on the host, and pull is never"
            findings.refuse("image.missing", message, "set image_archive, or pull: missing")
        return False
    problem = source.archive_problem or (_lack_of_room(member, archive["bytes"]) if archive else None)
    if problem:
        findings.refuse("image.archive", *problem)
    return not problem


def _lack_of_room(member: Member, size: int) -> tuple[str, str] | None:
    """Only the image's own size is certain here. The host checks again, for the copy and the image together."""
    inspected = member.host.facts["inspection"]
    free = inspected["free_bytes"].get(inspected["image_storage"], size) if inspected else size
    if not inspected or free >= size:
        return None
    return (
        f"{inspected['image_storage']} has {free / GIB:.2f} GiB free, and the image takes {size / GIB:.2f}",
        "make room there",
    )
