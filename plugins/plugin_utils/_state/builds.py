"""Resolves each image's name to one build, once for a version. A tag that moves later changes no replica."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ...module_utils._formats import Build
from .._planner.plan import Member, Replica
from .fleet import Fleet, ObservedReplica
from .generation import runs_version_of

# By the image's name.
Builds = Mapping[str, Build]


def with_builds(
    replicas: Sequence[Replica], fleet: Fleet, recorded: Builds, is_fixed: bool, follows_tags: bool
) -> list[Replica]:
    """The replicas of one service, each member with its build.

    `recorded` is what the history has for this very definition. With `is_fixed`, as under a pin, nothing else counts.
    `follows_tags` says that the run obeys `pull: always`.
    """
    if is_fixed:
        return [_given(replica, recorded) for replica in replicas]
    tagged = _newest_tagged(replicas)
    observed = {replica.key: found for replica in replicas if (found := fleet.replicas.get(replica.key))}
    running = {key: own for key, replica in observed.items() if (own := _running_builds(replica, fleet))}
    if follows_tags and any(replica.service.pull == "always" for replica in replicas):
        # A host that got its build by digest has no tag until the pull, and that is no reason for a change.
        return [_given(replica, {**running.get(replica.key, {}), **tagged}) for replica in replicas]
    everything = (entry for own in (recorded, *running.values()) for entry in own.items())
    if all(name in tagged and build["content"] == tagged[name]["content"] for name, build in everything):
        return [_given(replica, tagged) for replica in replicas]
    # A replica whose definition has not been edited keeps its build, and lends that to the replicas that are new.
    kept = {}
    for replica in (replica for replica in replicas if replica.key in running):
        as_it_runs = _given(replica, running[replica.key])
        if runs_version_of(observed[replica.key], as_it_runs, fleet.owner):
            kept[replica.key] = as_it_runs
    lent = _commonest([member for replica in kept.values() for member in _versioned_members(replica)])
    return [kept.get(replica.key) or _given(replica, {**tagged, **recorded, **lent}) for replica in replicas]


def tagged_build(member: Member) -> Build | None:
    """The build that the member's host has under the image's name."""
    facts = member.host.facts
    return facts["builds"].get(facts["images"].get(member.service.image) or "")


def _given(replica: Replica, builds: Builds) -> Replica:
    return replace(
        replica, members=[_with_build(member, builds.get(member.service.image)) for member in replica.members]
    )


def _with_build(member: Member, build: Build | None) -> Member:
    facts = member.host.facts
    ids = (facts["images"].get(member.service.image) or "", *facts["builds"])
    on_host = (
        own for own in ids if build and own in facts["builds"] and facts["builds"][own]["content"] == build["content"]
    )
    return replace(member, build=build, image_id=next(on_host, None))


def _versioned_members(replica: Replica) -> Iterator[Member]:
    return (member for member in replica.members if not member.launch.outlasts_its_image)


def _newest_tagged(replicas: Sequence[Replica]) -> dict[str, Build]:
    """Where hosts have different builds under one name, the operator has brought the newest build last."""
    members = (member for replica in replicas if replica.in_service for member in replica.members)
    found = [(member.service.image, build) for member in members if (build := tagged_build(member))]
    return dict(sorted(found, key=lambda entry: (entry[1]["created"], entry[1]["digest"] is not None)))


def _running_builds(replica: ObservedReplica, fleet: Fleet) -> dict[str, Build]:
    """A start that has failed says nothing: the operator may have mended its image since."""
    if replica.is_unproven and not (replica.is_active and replica.awaits_verification):
        return {}
    builds = (
        (own["image"], fleet.observations[host]["builds"].get(own["image_id"]))
        for host, own in replica.containers.items()
    )
    return {name: build for name, build in builds if build}


def _commonest(members: Sequence[Member]) -> dict[str, Build]:
    found = [(member.service.image, member.build) for member in members if member.build]
    counts = Counter(build["content"] for __, build in found)
    return dict(sorted(found, key=lambda entry: (counts[entry[1]["content"]], entry[1]["created"])))
