"""Decides, round by round, who copies to whom. Every host that has the weights serves one that lacks them.

A shipment is plain data, since it passes from task to task. Each of its copies has a `state`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from ...module_utils._findings import Findings
from ...module_utils._weights.copy import amount
from .._inventory.sources import CONTROLLER, HUBS, Source
from .._words import counted, listed
from . import origins

Data = dict[str, Any]

UNKNOWN, LACKING, WHOLE, SHARING, FAILED, IDLE = "unknown", "lacking", "whole", "sharing", "failed", "idle"
_THE_CONTROLLER = "the controller"
_MOST_PEERS_TRIED, _MOST_TRIES = 2, 4
_NFS_SECONDS = 70


class Shipment:
    def __init__(self, data: Data, source: Source, findings: Findings, say: origins.Say, check_mode: bool) -> None:
        self._data, self._source, self._say, self._check_mode = data, source, say, check_mode
        self._findings = findings.about(data["service"])
        self._copies: list[Data] = data["copies"]
        for index, copy in enumerate(self._copies):
            if "state" not in copy:
                copy.update(index=index, state=UNKNOWN, tried=[], thorough=data["thorough"] and copy["may_write"])

    def orders(self, busy: set[str], sending: set[str]) -> dict[str, Data]:
        """By host. A host takes one order in a round, and sends to one other; the two sets say who already does."""
        if self._in(UNKNOWN) and not self._data.get("manifest"):
            learner = self._learn()
            if learner:
                return self._given([learner[0]], busy, lambda _: learner[1])
        if self._in(UNKNOWN):
            return self._given(self._in(UNKNOWN), busy, self._examination)
        if self._check_mode:
            return {}
        if self._in(LACKING):
            orders = self._given(self._in(LACKING), busy, lambda copy: self._transfer(copy, sending))
            # The source may have failed, or turned out to hold another version.
            return orders if orders or self._in(LACKING) else self.orders(busy, sending)
        return self._given([c for c in self._copies if c.get("visited")], busy, self._closing)

    def take(self, order: Mapping[str, Any], result: Mapping[str, Any]) -> None:
        copy, step = self._copies[order["copy"]], order["step"]
        if result.get("kept"):
            message = f"files that had been changed were replaced, and are kept as {listed(result['kept'], most=3)}"
            self._about(copy).warning("model.kept", message, "delete them when you no longer need them")
        if step in ("recall", "list"):
            self._take_manifest(step, result)
        elif step == "examine":
            self._take_examination(copy, result)
        elif step == "close":
            self._take_closing(copy, result)
        else:
            self._take_transfer(copy, order, result)

    def conclude(self) -> bool:
        """Reports what could not be done. True if check mode has left work undone."""
        for copy in self._in(FAILED):
            problem, kind, findings = copy["problem"], copy["kind"], self._about(copy)
            if kind == "space":
                findings.refuse("host.disk", problem, "make room there; what has arrived is kept, and the copy resumes")
            elif kind == "foreign":
                findings.refuse("model.foreign", problem, "move them away, or give model another directory")
            else:
                is_cut_off = kind == "link" and _THE_CONTROLLER not in copy["tried"]
                advice = "let the hosts reach each other (see model_source.port)" if is_cut_off else "mend that"
                message = f"the weights did not reach {copy['directory']}: {problem}"
                findings.refuse("model.copy", message, f"{advice} and run again; the copy resumes")
        undone = self._in(LACKING)
        for directory in sorted({copy["directory"] for copy in undone}):
            hosts = listed(copy["host"] for copy in undone if copy["directory"] == directory)
            self._say(f"would bring {self._source.name} to {directory} on {hosts}")
        if self._in(WHOLE) and not self._check_mode:
            manifest = self._data["manifest"]
            size = f"{counted(len(manifest), 'file')}, {amount(sum(size for size, _ in manifest.values()))}"
            hosts = listed(dict.fromkeys(copy["host"] for copy in self._in(WHOLE)))
            self._say(f"{self._source.name} ({size}) is whole on {hosts}")
        return bool(undone)

    def _learn(self) -> tuple[Data, Data] | None:
        """The order that gets the manifest, unless the controller can settle it."""
        data, source = self._data, self._source
        if data["recalls"] is not None:
            copy = self._copies[data["recalls"]]
            return copy, {"step": "recall", "directory": copy["directory"]}
        if self._check_mode and (source.kind in HUBS or not data["thorough"]):
            for copy in self._copies:
                copy["state"] = LACKING if copy["may_write"] else IDLE
        elif source.host:
            order = {"step": "list", "on": source.host, "directory": source.location, "exclude": list(source.exclude)}
            return self._in(UNKNOWN)[0], order
        else:
            self._open_source()
        return None

    def _open_source(self) -> None:
        data = self._data
        found = origins.fetch(self._source, data.get("commit"), self._findings, self._say)
        data.update(opened=True, local=found and found["directory"])
        keeps_its_version = self._in(WHOLE) or not data["thorough"]
        if found and data.get("manifest") not in (None, found["manifest"]) and keeps_its_version:
            data["local"] = None
            message = f"{self._source.name} no longer holds the files that the hosts have"
            self._findings.refuse("model.source", message, "give model a new directory, or run weights.yml")
        elif found:
            self._adopt(found)
        if not data["local"] and not self._in(WHOLE):
            self._give_up()

    def _adopt(self, found: Mapping[str, Any]) -> None:
        if found["manifest"] != self._data.get("manifest"):
            for copy in self._in(LACKING):
                copy["state"] = UNKNOWN
        self._data.update(manifest=found["manifest"], commit=found["commit"])

    def _give_up(self) -> None:
        for copy in self._in(UNKNOWN, LACKING):
            copy["state"] = IDLE

    def _take_manifest(self, step: str, result: Mapping[str, Any]) -> None:
        self._data["recalls"] = None
        if result.get("manifest"):
            self._adopt(result)
        elif step == "list":
            message = f"cannot read {self._source.name}: {result.get('problem')}"
            self._findings.refuse("model.source", message, "correct model_source, or complete that directory")
            self._give_up()

    def _examination(self, copy: Data) -> Data:
        keys = {key: copy[key] for key in ("may_write", "thorough")}
        return {"step": "examine", "claimant": f"{copy['host']}:{copy['directory']}", **keys, **self._target(copy)}

    def _take_examination(self, copy: Data, result: Mapping[str, Any]) -> None:
        copy["visited"] = copy["may_write"]
        if result.get("wanted") == []:
            copy["state"] = WHOLE
        elif not copy["may_write"]:
            copy["state"] = IDLE
        elif "writer" in result:
            copy.update(state=SHARING, writer=result["writer"])
            self._say(f"{copy['host']} shares its storage with {result['writer']}, which is written once")
        elif "wanted" in result:
            # None stands for all files, which keeps the state of a large fleet small.
            is_all = len(result["wanted"]) == len(self._data["manifest"])
            copy.update(state=LACKING, wanted=None if is_all else result["wanted"])
            size = sum(self._data["manifest"][name][0] for name in result["wanted"])
            copy["resumes"] = result.get("left", size) < size
            if result.get("differing") or (self._check_mode and not is_all):
                names = listed(result.get("differing") or result["wanted"], most=3)
                self._say(f"{copy['host']}: wrong checksum or missing in {copy['directory']}: {names}")
            if copy["resumes"]:
                self._say(f"{copy['host']} resumes, with {amount(size - result['left'])} of {amount(size)} in hand")
        else:
            copy.update(state=FAILED, problem=result["problem"], kind=result["kind"])

    def _transfer(self, copy: Data, sending: set[str]) -> Data | None:
        if copy["state"] != LACKING:
            return None
        senders = [(other["host"], other["directory"]) for other in self._in(WHOLE)]
        senders += [(self._source.host, self._source.location)] if self._source.host else []
        # A sender gets a second chance only if there is no other way.
        fresh = [sender for sender in senders if sender[0] not in copy["tried"] or self._source.host]
        order = {"wanted": copy["wanted"], "address": copy["address"], "port": self._source.port}
        if fresh and copy["address"] and (len(copy["tried"]) < _MOST_PEERS_TRIED or self._source.host):
            free = (sender for sender in fresh if sender[0] not in sending)
            host, directory = min(free, key=lambda sender: copy["tried"].count(sender[0]), default=(None, None))
            if not host:
                return None
            sending.add(host)
            return {"step": "receive", "on": host, "from": directory, **order, **self._target(copy)}
        # The controller seeds one host, and then serves only those that no other host can.
        if not senders and _THE_CONTROLLER in sending:
            return None
        if not self._data.get("opened") and self._source.kind in (*HUBS, CONTROLLER):
            self._open_source()
            return self._transfer(copy, sending)
        if not self._data.get("local"):
            copy.update(state=FAILED, problem=copy.get("problem", "the host has no known address"), kind="link")
            return None
        sending.add(_THE_CONTROLLER)
        return {"step": "push", "from": self._data["local"], **order, **self._target(copy)}

    def _take_transfer(self, copy: Data, order: Mapping[str, Any], result: Mapping[str, Any]) -> None:
        sender = order.get("on", _THE_CONTROLLER)
        if result.get("done"):
            if order["step"] == "push" and copy.get("kind") == "link" and copy["tried"][-1] != _THE_CONTROLLER:
                message = f"the controller sent the weights, since no other host could: {copy['problem']}"
                fix = "let the hosts reach each other; model_source.port fixes the port"
                self._about(copy).warning("model.relayed", message, fix)
            copy["state"] = WHOLE
            return
        self._say(f"{copy['host']}: the copy from {sender} failed: {result['problem']}")
        if copy.pop("resumes", False) and result["kind"] == "checksum":
            return  # What was in hand may have been at fault, and is gone now.
        copy.update(problem=result["problem"], kind=result["kind"], tried=[*copy["tried"], sender])
        if result["kind"] not in ("link", "checksum") or len(copy["tried"]) >= _MOST_TRIES:
            copy["state"] = FAILED
        if result["kind"] == "checksum":
            for other in self._in(WHOLE):
                if (other["host"], other["directory"]) == (sender, order["from"]) and not other["thorough"]:
                    other.update(state=UNKNOWN, thorough=True, may_write=True)

    def _closing(self, copy: Data) -> Data:
        written = {f"{other['host']}:{other['directory']}" for other in self._in(WHOLE)}
        patience = _NFS_SECONDS if copy["state"] == SHARING and copy["writer"] in written else 0
        return {"step": "close", "directory": copy["directory"], "patience": patience}

    def _take_closing(self, copy: Data, result: Mapping[str, Any]) -> None:
        copy["visited"] = False
        is_whole = result.get("source") == self._source.name and not result["lacks"]
        # A host that may only read the storage has got the weights from one that may write it.
        if is_whole and (copy["state"] == SHARING or ("Read-only" in copy.get("problem", "") and not copy["thorough"])):
            copy["state"] = WHOLE
        elif copy["state"] == SHARING:
            copy.update(state=FAILED, kind="host", problem=f"it shares {copy['writer']}, which is not whole")

    def _target(self, copy: Data) -> Data:
        origin = {"source": self._source.name, "commit": self._data["commit"]}
        return {"directory": copy["directory"], "reader": copy["reader"], **origin}

    def _given(self, copies: list[Data], busy: set[str], order_for: Callable[[Data], Data | None]) -> dict[str, Data]:
        orders = {}
        for copy in copies:
            order = None if copy["host"] in busy else order_for(copy)
            if order:
                busy.add(copy["host"])
                orders[copy["host"]] = dict(order, copy=copy["index"])
        return orders

    def _in(self, *states: str) -> list[Data]:
        return [copy for copy in self._copies if copy["state"] in states]

    def _about(self, copy: Data) -> Findings:
        return self._findings.about(hosts=[copy["host"]])
