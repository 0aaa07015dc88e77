"""The FastDeploy engine. It runs from an image that the operator has built."""

from __future__ import annotations

from ....module_utils._findings import Findings
from ....module_utils._messages import QueueMetrics
from ..._planner.engine import Engine, Launch, Parser
from ..._planner.layout import Layout, Split
from . import flags, launch, rules, splitwise
from .launch import DRIVER_PATHS


class FastDeploy(Engine):
    name = "fastdeploy"
    # Version 1 is another product, for vision models.
    oldest = (2, 0, 0)
    newest = flags.VERSION
    sizes = flags.SIZES
    # Prefill and decode find each other in Redis.
    pairing_roles = ()
    flag_keys = flags.FLAG_KEYS
    secret_flags = flags.SECRET_FLAGS
    driver_paths = DRIVER_PATHS
    dialect = flags.DIALECT
    parser = Parser(("python",))
    # Newer releases count a request as enqueued until the engine fetches it from the scheduler.
    queue_metrics = QueueMetrics(
        waiting="fastdeploy:num_requests_(?:waiting|enqueued)",
        running="fastdeploy:num_requests_running",
        scheduler_label=None,
    )
    name_options = staticmethod(flags.name_options)
    read_options = staticmethod(flags.read_options)
    check_sizes = staticmethod(rules.check_sizes)
    check_split = staticmethod(splitwise.check)

    def launch(self, layout: Layout, findings: Findings) -> list[Launch]:
        return [launch.member(layout, slot, findings) for slot in layout.slots]

    def pairing(self, split: Split) -> object:
        return [super().pairing(split), splitwise.agreement(split.prefill[0].service)]


ENGINE = FastDeploy()
