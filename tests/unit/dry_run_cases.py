"""For each finding of a dry run: a run that raises it, and one like it that does not."""

from ..planning import vllm
from .hosts_in_memory import Hosts


class JudgingHosts(Hosts):
    """Every image gives the same answer to every dry run."""

    def __init__(self, count, outcome="accepts", words="argument --dtype: invalid choice: 'int3'"):
        super().__init__(count)
        self._answer = {"outcome": outcome, "words": words}

    def _inspection(self, host, order):
        inspection = super()._inspection(host, order)
        for image in order["images"]:
            results = [{"key": dry_run["key"], **self._answer} for dry_run in image.get("dry_runs", ())]
            inspection["images"][image["name"]]["dry_runs"] = results
        return inspection


def deploy(outcome):
    return lambda: JudgingHosts(1, outcome).run("deploy", {"s": vllm()})


CASES = {f"image.{outcome}": (deploy(outcome), deploy("accepts")) for outcome in ("refuses", "doubts", "unasked")}
