"""Decides, round by round, who copies a model to whom. Every host that has it sends to one that lacks it."""

from __future__ import annotations

from collections.abc import Callable

from ...module_utils._findings import Findings
from ...module_utils._weights.copy import size_text
from ...module_utils._weights.messages import Manifest, Order, WeightsResult
from .._inventory.sources import CONTROLLER, HUBS, Source
from .._words import counted, listed
from .fetching import Say, fetch
from .state import Assignment, Distribution, HostCopy, Status

_THE_CONTROLLER = "the controller"
# After this many hosts have failed to send to a receiver, the controller sends instead.
_MOST_PEERS_TRIED = 2
# That leaves the controller two tries before the copy counts as failed.
_MOST_TRIES = 4
# An NFS client may take a minute to show what another host has written.
_NFS_SECONDS = 70


class Scheduler:
    """Hands out the steps of one distribution, and updates it with their results."""

    def __init__(self, state: Distribution, source: Source, findings: Findings, say: Say, check_mode: bool) -> None:
        self._state, self._source, self._say, self._check_mode = state, source, say, check_mode
        self._findings = findings.about(state.service)

    def assign(self, busy: set[str], sending: set[str]) -> list[Assignment]:
        """Returns this round's steps. A host takes at most one step, and sends to at most one host.

        `busy` and `sending` name the hosts that already do so, and this method adds to them.
        """
        if self._in("unknown") and not self._state.manifest:
            request = self._get_manifest()
            if request:
                return _assign_free([request.copy], busy, lambda __: request)
        if not self._in("unknown"):
            self._let_stragglers_catch_up()
        if self._in("unknown"):
            return _assign_free(self._in("unknown"), busy, self._examination)
        if any(copy.kind == "in use" for copy in self._state.copies):
            self._give_up()  # The other hosts keep the old version too, or the fleet would serve two.
        if self._check_mode:
            return []
        if self._in("incomplete"):
            transfers = _assign_free(self._in("incomplete"), busy, lambda copy: self._transfer(copy, sending))
            # The source may have failed, or turned out to hold another version.
            return transfers if transfers or self._in("incomplete") else self.assign(busy, sending)
        return _assign_free([copy for copy in self._state.copies if copy.needs_clean_up], busy, self._clean_up)

    def record(self, assignment: Assignment, result: WeightsResult) -> None:
        copy, step = assignment.copy, assignment.order["step"]
        if result.get("kept"):
            message = f"files that had been changed were replaced, and are kept as {listed(result['kept'], most=3)}"
            self._about(copy).warning("model.kept", message, "delete them when you no longer need them")
        if step in ("read_marker", "list"):
            self._record_manifest(step, result)
        elif step == "examine":
            self._record_examination(copy, result)
        elif step == "clean_up":
            self._record_clean_up(copy, result)
        else:
            self._record_transfer(assignment, result)

    def conclude(self) -> bool:
        """Reports the copies that failed and those that are complete. Returns whether check mode left work undone."""
        for copy in self._in("failed"):
            problem, findings = copy.problem, self._about(copy)
            if copy.kind == "space":
                findings.refuse("host.disk", problem, "make room there; what has arrived is kept, and the copy resumes")
            elif copy.kind == "foreign":
                findings.refuse("model.foreign", problem, "move them away, or give model another directory")
            elif copy.kind == "in use":
                fix = "give model a new directory and run deploy.yml, or first run stop.yml on all of its hosts"
                findings.refuse("model.in_use", f"{copy.users}, and {problem}", fix)
            else:
                is_cut_off = copy.kind == "link" and _THE_CONTROLLER not in copy.failed_senders
                advice = "let the hosts reach each other (see model_source.port)" if is_cut_off else "mend that"
                message = f"the weights did not reach {copy.directory}: {problem}"
                findings.refuse("model.copy", message, f"{advice} and run again; the copy resumes")
        for copy in self._in("complete") if self._state.verify_all else ():
            if copy.edited and copy.may_write:
                message = f"your edits of {listed(copy.edited, most=3)} stay, since {copy.users}"
                self._about(copy).warning("model.in_use", message, "to restore the source's files, first run stop.yml")
        self._report_lost_edits()
        undone = self._in("incomplete")
        for directory in sorted({copy.directory for copy in undone}):
            hosts = listed(copy.host for copy in undone if copy.directory == directory)
            self._say(f"would bring {self._source.name} to {directory} on {hosts}")
        if self._in("complete") and not self._check_mode:
            manifest = self._state.manifest
            size = f"{counted(len(manifest), 'file')}, {size_text(sum(size for size, __ in manifest.values()))}"
            hosts = listed(dict.fromkeys(copy.host for copy in self._in("complete")))
            self._say(f"{self._source.name} ({size}) is whole on {hosts}")
        return bool(undone)

    def _report_lost_edits(self) -> None:
        senders, edits = self._senders(), self._edits()
        for copy in (copy for copy in self._in("complete") if copy.may_write and copy.edited != edits):
            names = sorted(name for name in {*edits, *copy.edited} if edits.get(name) != copy.edited.get(name))
            message = f"{senders[0].host} has your edits, and the copy here differs from it in {listed(names, most=3)}"
            fix = "make the same edits on both hosts; restart.yml restarts a replica that runs without them"
            # A new replica would start from this copy, and answer in another way than the others.
            report = self._about(copy).error if copy.is_new else self._about(copy).warning
            report("model.differs", message, fix)

    def _get_manifest(self) -> Assignment | None:
        """Returns the step that reads the manifest on a host, or None if no host has to be asked."""
        state, source = self._state, self._source
        if state.manifest_from is not None:
            copy = state.copies[state.manifest_from]
            return Assignment(copy, {"step": "read_marker", "directory": copy.directory})
        if self._check_mode and (source.kind in HUBS or not state.verify_all):
            for copy in state.copies:
                copy.status = "incomplete" if copy.may_write else "skipped"
        elif source.host:
            order: Order = {"step": "list", "directory": source.location, "exclude": list(source.exclude)}
            return Assignment(self._in("unknown")[0], order, source.host)
        else:
            self._fetch()
        return None

    def _fetch(self) -> None:
        state = self._state
        found = fetch(self._source, state.commit, self._findings, self._say)
        state.fetched, state.local_directory = True, None
        keeps_its_version = self._in("complete") or not state.verify_all
        if found and state.manifest and state.manifest != found.manifest and keeps_its_version:
            message = f"{self._source.name} no longer holds the files that the hosts have"
            self._findings.refuse(
                "model.source", message, "give model a new directory, or run stop.yml and weights.yml"
            )
        elif found:
            state.local_directory = found.directory
            self._use_version(found.manifest, found.commit)
        if not state.local_directory and not self._senders():
            self._give_up()

    def _use_version(self, manifest: Manifest, commit: str | None) -> None:
        if manifest != self._state.manifest:
            for copy in self._in("incomplete"):
                copy.status = "unknown"
        self._state.manifest, self._state.commit = manifest, commit

    def _let_stragglers_catch_up(self) -> None:
        """Where every running replica has the source's version already, a host that missed that version may get it."""
        for copy in (copy for copy in self._in("failed") if copy.kind == "in use"):
            up_to_date = {other.host for other in self._in("complete") if other.directory == copy.directory}
            if copy.hosts_of_users <= up_to_date:
                copy.status, copy.problem, copy.kind, copy.users = "unknown", "", None, ""

    def _give_up(self) -> None:
        for copy in self._in("unknown", "incomplete"):
            copy.status = "skipped"

    def _record_manifest(self, step: str, result: WeightsResult) -> None:
        self._state.manifest_from = None
        if result.get("manifest"):
            self._use_version(_with_pairs(result["manifest"]), result["commit"])
        elif step == "list":
            message = f"cannot read {self._source.name}: {result.get('problem')}"
            self._findings.refuse("model.source", message, "correct model_source, or complete that directory")
            self._give_up()

    def _examination(self, copy: HostCopy) -> Assignment:
        options: Order = {"claimant": copy.claimant, "may_write": copy.may_write, "verify_all": copy.verify_all}
        return Assignment(copy, {"step": "examine", **options, **self._target(copy)})

    def _record_examination(self, copy: HostCopy, result: WeightsResult) -> None:
        copy.needs_clean_up, copy.edited = copy.may_write, _with_pairs(result.get("edited", {}))
        if result.get("wanted") == []:
            copy.status = "complete"
        elif not copy.may_write:
            copy.status = "skipped"
        elif "writer" in result:
            copy.status, copy.writer = "shared", result["writer"]
            self._say(f"{copy.host} shares its storage with {copy.writer}, which is written once")
        elif "wanted" in result:
            is_all = len(result["wanted"]) == len(self._state.manifest)
            copy.status, copy.wanted = "incomplete", [] if is_all else result["wanted"]
            size = sum(self._state.manifest[name][0] for name in result["wanted"])
            copy.resumes = result.get("left", size) < size
            if result.get("differing") or (self._check_mode and not is_all):
                names = listed(result.get("differing") or result["wanted"], most=3)
                self._say(f"{copy.host}: wrong checksum or missing in {copy.directory}: {names}")
            if copy.resumes:
                self._say(f"{copy.host} resumes, with {size_text(size - result['left'])} of {size_text(size)} in hand")
        else:
            copy.status, copy.problem, copy.kind = "failed", result["problem"], result["kind"]

    def _transfer(self, copy: HostCopy, sending: set[str]) -> Assignment | None:
        if copy.status != "incomplete":
            return None
        source, tried = self._source, copy.failed_senders
        senders = [(other.host, other.directory) for other in self._senders()]
        edits = {name: own for name, own in self._edits().items() if name in (copy.wanted or self._state.manifest)}
        # The source lacks the edits, so it sends only after a host that has them has failed.
        origin = [(source.host, source.location)] if source.host and (tried or not edits) else []
        senders += origin
        # A sender gets a second chance only if there is no other way.
        fresh = [sender for sender in senders if sender[0] not in tried or source.host]
        if fresh and copy.address and (len(tried) < _MOST_PEERS_TRIED or source.host):
            free = (sender for sender in fresh if sender[0] not in sending)
            host, directory = min(free, key=lambda sender: tried.count(sender[0]), default=("", ""))
            if not host:
                return None
            sending.add(host)
            order: Order = {"step": "receive", "address": copy.address, "port": source.port, **self._target(copy)}
            order["edits"] = {} if (host, directory) in origin else edits
            return Assignment(copy, order, host, directory)
        # The controller seeds one host, and then serves only those that no other host can.
        if not senders and _THE_CONTROLLER in sending:
            return None
        if not self._state.fetched and source.kind in (*HUBS, CONTROLLER):
            self._fetch()
            return self._transfer(copy, sending)
        if not self._state.local_directory:
            copy.status, copy.problem, copy.kind = "failed", copy.problem or "the host has no known address", "link"
            return None
        sending.add(_THE_CONTROLLER)
        return Assignment(copy, {"step": "push", **self._target(copy)}, None, self._state.local_directory)

    def _record_transfer(self, assignment: Assignment, result: WeightsResult) -> None:
        copy, sender = assignment.copy, assignment.peer or _THE_CONTROLLER
        if result.get("done"):
            if not assignment.peer and copy.kind == "link" and copy.failed_senders[-1] != _THE_CONTROLLER:
                message = f"the controller sent the weights, since no other host could: {copy.problem}"
                fix = "let the hosts reach each other; model_source.port fixes the port"
                self._about(copy).warning("model.relayed", message, fix)
            copy.status, copy.is_new = "complete", not copy.wanted
            copy.edited = {**copy.edited, **assignment.order.get("edits", {})}
            return
        self._say(f"{copy.host}: the copy from {sender} failed: {result['problem']}")
        resumed, copy.resumes = copy.resumes, False
        if resumed and result["kind"] == "checksum":
            return  # The part from an earlier run may have been at fault, and is gone now.
        copy.problem, copy.kind = result["problem"], result["kind"]
        copy.failed_senders.append(sender)
        if copy.kind not in ("link", "checksum") or len(copy.failed_senders) >= _MOST_TRIES:
            copy.status = "failed"
        if copy.kind == "checksum":
            for other in self._in("complete"):
                if (other.host, other.directory) == (sender, assignment.source_directory) and not other.verify_all:
                    other.status, other.verify_all, other.may_write = "unknown", True, True

    def _clean_up(self, copy: HostCopy) -> Assignment:
        is_written = copy.status == "shared" and any(other.claimant == copy.writer for other in self._in("complete"))
        timeout = _NFS_SECONDS if is_written else 0
        return Assignment(copy, {"step": "clean_up", "directory": copy.directory, "timeout": timeout})

    def _record_clean_up(self, copy: HostCopy, result: WeightsResult) -> None:
        copy.needs_clean_up = False
        is_complete = result.get("source") == self._source.name and not result["lacks"]
        # A host that may only read the storage has got the weights from a host that may write it.
        if is_complete and (copy.status == "shared" or ("Read-only" in copy.problem and not copy.verify_all)):
            # If the storage lacks the operator's edits, that is reported for the host that wrote it.
            copy.status, copy.edited = "complete", self._edits()
        elif copy.status == "shared":
            copy.status, copy.problem, copy.kind = "failed", f"it shares {copy.writer}, which is not whole", "host"

    def _target(self, copy: HostCopy) -> Order:
        return {
            "directory": copy.directory,
            "uid": copy.uid,
            "source": self._source.name,
            "commit": self._state.commit,
            "is_in_use": bool(copy.users),
            # Only weights.yml is asked to restore the source's files.
            "keeps_edits": bool(copy.users) or not self._state.verify_all,
        }

    def _senders(self) -> list[HostCopy]:
        edits = self._edits()
        return [copy for copy in self._in("complete") if copy.edited == edits]

    def _edits(self) -> Manifest:
        """The operator's edits that a new copy is to get."""
        return next((copy.edited for copy in self._in("complete") if copy.edited), {})

    def _in(self, *statuses: Status) -> list[HostCopy]:
        return [copy for copy in self._state.copies if copy.status in statuses]

    def _about(self, copy: HostCopy) -> Findings:
        return self._findings.about(hosts=[copy.host])


def _with_pairs(manifest: Manifest) -> Manifest:
    """JSON has made lists of the pairs, which would not equal the controller's own."""
    return {name: (size, digest) for name, (size, digest) in manifest.items()}


def _assign_free(
    copies: list[HostCopy], busy: set[str], assign: Callable[[HostCopy], Assignment | None]
) -> list[Assignment]:
    """Assigns a step to each copy whose host is not yet busy in this round."""
    assignments = []
    for copy in copies:
        assignment = None if copy.host in busy else assign(copy)
        if assignment:
            busy.add(copy.host)
            assignments.append(assignment)
    return assignments
