"""Says what a run is to write into each service's history."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import TypedDict, cast

from ...module_utils._containers.history import INTERRUPTED, PASSED
from ...module_utils._formats import ENDPOINT, Deployment, Identity, Version, WeightsIdentity
from ...module_utils._messages import HistoryUpdate
from .._inventory.service import Service
from .._planner.layout import ReplicaKey
from .._planner.planner import model_directory
from .._rollout.change import Change, HostWork, Kind
from .._rollout.recording import OLD_KEYS_IN_FORCE
from .._rollout.state import Recording
from .._state import versions
from .._state.fleet import ObservedReplica
from .._state.history import blank_deployment, key_from, key_text, place_of
from .._state.questions import KEEPERS
from .._state.situation import Goal, Situation
from .._words import listed

Identities = Mapping[ReplicaKey, Mapping[str, Identity]]


class _Pinning(TypedDict):
    """The part of a deployment that says which version is wanted."""

    version: Version | None
    pin: str | None
    holds: str | None
    rejected: list[str]


def recordings(
    situation: Situation, changes: Collection[Change], host_work: Collection[HostWork], identities: Identities
) -> dict[str, Recording]:
    """By service."""
    by_service, result = defaultdict(list), {}
    for change in changes:
        by_service[change.service].append(change)
    key_changes = _changes_of_keys(situation, host_work) if situation.intent.deploys else {}
    is_removal = situation.intent.goal is Goal.REMOVE
    for name, own in by_service.items():
        if is_removal or name not in situation.plan.inventory.services:
            result.update(_forgetting(situation, name, own))
    for name in situation.plan.services:
        has_moved = any(change.new and change.new.predecessor for change in by_service[name])
        is_deployed = situation.intent.deploys and name not in situation.in_doubt and situation.scope.includes(name)
        if is_deployed or has_moved:
            service = situation.described[name]
            gateways = (name, ENDPOINT) if service and service.endpoint else (name,)
            own_keys = [key_changes[gateway] for gateway in gateways if gateway in key_changes]
            recording = _Recorder(situation, name, by_service[name], identities, own_keys).recording()
            result.update({name: recording} if recording else {})
    return result


def _changes_of_keys(situation: Situation, host_work: Collection[HostWork]) -> dict[str, ReplicaKey]:
    """By gateway, the task that gives its clients other keys."""
    reports = (entry for seen in situation.observations.gateways.values() for entry in seen["gateways"].items())
    differing = {name for name, report in reports if "keys" in report["differences"]}
    return {work.service: work.key for work in host_work if work.kind is Kind.CONFIGURE and work.service in differing}


def _forgetting(situation: Situation, name: str, removals: Sequence[Change]) -> dict[str, Recording]:
    """The history goes with a service's last replica."""
    gone, copies = {change.key for change in removals}, situation.history.copies[name]
    if not all(key_from(key) in gone for key in situation.history.running(name)):
        return {}
    # Removing a replica of an earlier release puts its spec on a shelf.
    shelving = (host for own in situation.fleet.of(name) if not own.version for host in own.identities)
    hosts = list(dict.fromkeys([*copies, *shelving]))
    return {name: Recording(None, hosts)} if hosts else {}


class _Recorder:
    def __init__(
        self,
        situation: Situation,
        name: str,
        changes: Sequence[Change],
        identities: Identities,
        key_changes: Sequence[ReplicaKey],
    ) -> None:
        self._key_changes = key_changes
        self._situation, self._history, self._name = situation, situation.history, name
        self._changes, self._identities, self._pin = changes, identities, situation.pins.get(name)
        self._replicas = situation.plan.services[name]
        self._earlier, self._present = situation.history.of(name), situation.history.present(name)
        self._before = self._still_there(situation.history.running(name))
        self._arriving = {key_text(own.key): own.new.generation.id for own in changes if own.new and own.arrives}
        self._removed = {key_text(own.key) for own in changes if own.kind is Kind.REMOVE}

    def recording(self) -> Recording | None:
        """Without a new deployment, a history is written only to mend a copy or to bring an entry up to date."""
        situation, version = self._situation, self._version()
        last = self._earlier[-1] if self._earlier else None
        is_unfinished = last is not None and last["outcome"] == INTERRUPTED and _id_of(last) == version["id"]
        after = {key: own for key, own in {**self._before, **self._arriving}.items() if key not in self._removed}
        is_deployment = after != self._history.running(self._name) or (self._pin is not None and self._pin.is_new)
        is_deployment = is_deployment or (bool(self._key_changes) and self._runs_everywhere())
        earlier = self._with_ended_pin()
        if not (is_deployment or is_unfinished) and self._runs_everywhere():
            if self._present and self._present["outcome"] == PASSED:
                earlier = [
                    self._brought_up_to_date(own, version) if own["id"] == self._present["id"] else own
                    for own in earlier
                ]
            else:  # What an earlier run has failed to bring about has come to be.
                is_deployment = self._present is not None
        current = self._deployment(version, last if is_unfinished else None) if is_deployment or is_unfinished else None
        copies = self._history.copies[self._name]
        if current is None and earlier == self._earlier and not self._has_stale_copy():
            return None
        # A pin is on all of the service's hosts, so that it outlasts the first two.
        pinned = (host for replica in self._replicas for host in replica.hosts if self._pin and current)
        edited = copies if earlier != self._earlier else ()
        more_hosts = [host for host in dict.fromkeys([*pinned, *edited]) if host in situation.observations.hosts]
        places = {
            **self._history.places(self._name),
            **{key_text(k): place_of(own) for k, own in self._identities.items() if key_text(k) in self._arriving},
        }
        is_resumed = is_unfinished and any(map(self._runs_the_version, situation.fleet.of(self._name)))
        update: HistoryUpdate = {"earlier": earlier, "current": current}
        return Recording(update, more_hosts, self._before, places, is_resumed, self._key_changes)

    def _still_there(self, running: Mapping[str, str]) -> dict[str, str]:
        """Leaves out the replicas on hosts that do not answer, if they have a successor or are pruned."""
        situation = self._situation

        def is_given_up(key: ReplicaKey) -> bool:
            if key in situation.planned or key in situation.fleet.replicas:
                return False
            if key in situation.superseded:
                successor = situation.fleet.replicas.get(situation.superseded[key])
                return successor is not None and successor.is_verified and successor.generation is not None
            is_dark = all(host in situation.observations.silent or host not in situation.plan.hosts for host in key[1])
            return is_dark and situation.settings.prune

        return {text: generation for text, generation in running.items() if not is_given_up(key_from(text))}

    def _version(self) -> Version:
        situation, service = self._situation, cast(Service, self._situation.described[self._name])
        if self._pin:
            return {**self._pin.version, "weights": self._weights(self._pin.version, keeps_stamps=True)}
        untouched = (own for own in situation.fleet.of(self._name) if key_text(own.key) not in self._arriving)
        defaults = min((own.defaults for own in untouched if situation.as_started(own)), default=service.defaults)
        version = versions.version_of(service, self._replicas, defaults)
        known = [own["version"] for own in (self._present, *reversed(self._earlier)) if own and own["version"]]
        same = next((own for own in known if own and _is_the_same(own, version)), None)
        if same:
            version = {**version, "id": same["id"], "builds": {**same["builds"], **version["builds"]}}
            version = version if version["builds"] and self._replicas else same
        return {**version, "weights": self._weights(same, keeps_stamps=False)}

    def _weights(self, known: Version | None, keeps_stamps: bool) -> dict[str, WeightsIdentity]:
        """What a host has now is what its engine has loaded only if the engine starts now, or nothing else is known."""
        weights: dict[str, WeightsIdentity] = {
            directory: {"fingerprint": own["fingerprint"], "stamps": dict(own["stamps"])}
            for directory, own in (known["weights"].items() if known else ())
        }
        for replica in self._replicas:
            starts = key_text(replica.key) in self._arriving and not keeps_stamps
            for member in (member for member in replica.members if member.devices and member.host.seen):
                directory, facts = model_directory(member.service), member.host.facts
                own = weights.setdefault(directory, {"fingerprint": None, "stamps": {}})
                inspected = facts["inspection"]["weights"].get(directory, {}) if facts["inspection"] else {}
                if "fingerprint" in inspected and (starts or own["fingerprint"] is None):
                    own["fingerprint"] = inspected["fingerprint"]
                stamp = (
                    facts["models"][directory].get("weights", {}).get("stamp") if directory in facts["models"] else None
                )
                if stamp and (starts or member.host.name not in own["stamps"]):
                    own["stamps"][member.host.name] = stamp
        return weights

    def _runs_the_version(self, observed: ObservedReplica) -> bool:
        return not observed.is_unproven and self._situation.runs_planned_version(observed)

    def _runs_everywhere(self) -> bool:
        """Whether the replicas that this run can see run the planned version, and there are some."""
        seen = [own for own in map(self._situation.observed, self._replicas) if own and own.generation]
        return bool(seen) and all(map(self._runs_the_version, seen))

    def _brought_up_to_date(self, deployment: Deployment, version: Version) -> Deployment:
        """An entry of format 1 gets its version, and an edit that changes nothing for the engines changes no id."""
        known = deployment["version"]
        if known and known["described"] == version["described"] and not deployment["holds"]:
            return deployment
        version = {**version, "id": known["id"]} if known else version
        return {**deployment, **self._pinning(version), "edits": deployment["edits"] + 1}

    def _with_ended_pin(self) -> list[Deployment]:
        """If the end were not written down, the pin would hold again when the inventory returns to that version."""
        last = self._history.last_word(self._name)
        if self._pin or last is None or not (last["pin"] or last["holds"]):
            return self._earlier
        ended: Deployment = {**last, "pin": None, "holds": None, "edits": last["edits"] + 1}
        return [ended if own["id"] == last["id"] else own for own in self._earlier]

    def _has_stale_copy(self) -> bool:
        situation, copies = self._situation, self._history.copies[self._name]
        keepers = [host for host in situation.lock_hosts(self._name) if host not in situation.observations.silent]
        seen = (host for host in keepers[:KEEPERS] if host in situation.observations.hosts)
        is_stale = any(copies.get(host, []) != self._earlier for host in seen)
        return is_stale and (any(copies.values()) or all(situation.scope.sees(own.hosts) for own in self._replicas))

    def _pinning(self, version: Version) -> _Pinning:
        pin, last = self._pin, self._history.last_word(self._name)
        rejected = pin.rejected if pin else last["rejected"] if last else ()
        return {
            "version": version,
            "pin": pin.against if pin else None,
            "holds": None,
            "rejected": [own for own in rejected if own != version["id"]],
        }

    def _extent(self, version: Version) -> list[str]:
        """Says so where only some of the replicas are updated."""
        updated = [own for own in self._changes if own.old and own.arrives and own.kind is not Kind.START]
        if not 0 < len(updated) < len(self._replicas) or self._pin:
            return []
        others = (own for own in self._replicas if key_text(own.key) not in self._arriving)
        running = [own for own in map(self._situation.observed, others) if own and own.is_active]
        names, share = (
            listed((own.name for own in updated), most=3),
            f"{len(updated)} of {len(self._replicas)} replicas",
        )
        if not all(map(self._situation.as_started, running)):
            return [f"canary on {names} ({share})"]
        if self._earlier and _id_of(self._earlier[-1]) == version["id"]:
            return [f"the rest of the update ({share})"]
        return [f"only on {names} ({share})"]

    def _new_access(self) -> list[str]:
        has_changed = any(own.new and own.new.changes_secrets for own in self._changes)
        notes = {"new keys, secrets or certificates": has_changed, "new keys for clients": self._key_changes}
        notes[OLD_KEYS_IN_FORCE] = self._key_changes and self._situation.observations.silent_gateways
        return [note for note, applies in notes.items() if applies]

    def _deployment(self, version: Version, unfinished: Deployment | None) -> Deployment:
        author, pin = self._situation.plan.inventory.snapshot.author, self._pin
        added = [key for key in self._arriving if key not in self._before]
        notes = [f"rollback to {pin.number}"] if pin and pin.is_new else []
        for verb, keys in (("added", added), ("removed", sorted(self._removed))):
            notes += [f"{verb} {listed(map(_described, keys), most=4)}"] if keys else []
        notes += self._extent(version) + self._new_access()
        images = (member.service.image for replica in self._replicas for member in replica.members)
        begun: Deployment = unfinished or {
            **blank_deployment(),
            "user": author.get("user") or "unknown",
            "job": author.get("job"),
            "commit": author.get("commit"),
            "image": listed(dict.fromkeys(images)),
            "changes": notes if self._earlier else ["first deployment"],
        }
        return {
            **begun,
            **self._pinning(version),
            "edits": begun["edits"] + 1,
            "changes": list(dict.fromkeys([*begun["changes"], *(self._new_access() if unfinished else ())])),
            "outcome": INTERRUPTED,
            "replicas": {**self._before, **self._arriving},
            "back_to": pin.target if pin else None,
            "served_name": cast(Service, self._situation.described[self._name]).served_name,
        }


def _id_of(deployment: Deployment) -> str | None:
    return deployment["version"]["id"] if deployment["version"] else None


def _is_the_same(known: Version, version: Version) -> bool:
    """Hosts that do not answer may keep this run from knowing a build."""
    builds = ((build, known["builds"].get(name, build)) for name, build in version["builds"].items())
    has_its_builds = all(own["content"] == other["content"] for own, other in builds)
    return known["id"] == version["id"] or (
        known["described"] == version["described"] and has_its_builds and _sizes(known) == _sizes(version)
    )


def _sizes(version: Version) -> dict[str, object]:
    return {role: [own["settings"].get(key) for key in ("parallel", "nodes")] for role, own in version["roles"].items()}


def _described(key: str) -> str:
    name, hosts = key_from(key)
    return f"{name} on {','.join(hosts)}"
