"""MindIE's OpenAI routes, which in dmi mode exist before the model does."""

from __future__ import annotations

from ..answers import Parsers
from ..group import Follower, Leader, Member
from ..openai_api import OpenAiApi
from .config import Config


class Api(OpenAiApi):
    def __init__(self, config: Config, group: Leader | Follower | None = None) -> None:
        super().__init__("MindIE", [config.model["modelName"]], group or Leader(Member("", [], [], {})))
        # It picks a parser for tool calls by the kind of model.
        models = config.model.get("models", {}).values()
        self.parsers = Parsers(tools=True, reasoning=any(model.get("enable_reasoning") for model in models))

    def attach(self, group: Leader | Follower) -> None:
        self._group = group

    def step(self) -> bool:
        """False while no model is loaded."""
        self._group.step()
        return self._group.devices > 0
