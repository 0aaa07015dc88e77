"""One line of the benchmark's table, and how it is judged."""

import math
from typing import NamedTuple


class Row(NamedTuple):
    work: str
    value: float
    unit: str
    must: float
    goal: float
    detail: str
    higher_is_better: bool = False

    def meets(self, limit):
        return self.value >= limit if self.higher_is_better else self.value <= limit

    def __str__(self):
        verdict = "FAILS" if not self.meets(self.must) else "meets the goal" if self.meets(self.goal) else "holds"
        sign = ">=" if self.higher_is_better else "<="
        limits = f"goal {self.goal:g}" if math.isinf(self.must) else f"must {sign} {self.must:g}, goal {self.goal:g}"
        return f"{self.work}: {round(self.value, 2):g}{self.unit} ({limits}) {verdict}\n    {self.detail}"
