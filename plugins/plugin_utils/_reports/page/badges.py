"""The small signs that all parts of the page share."""

from __future__ import annotations

from collections.abc import Iterable

from .markup import Html, tag
from .replicas import SIGNS, Standing

# No red or amber, which are kept for trouble.
_HUES = (217, 158, 275, 188, 85, 305, 245, 55)
# D and P stand for the roles, and I and O look like digits.
_LETTERS = "ABCEFGHJKLMNQRSTUVWXYZ"


class Palette:
    """Gives each service a colour, and a letter for those who cannot tell the colours apart."""

    def __init__(self, services: Iterable[str]) -> None:
        self.numbers = {name: number for number, name in enumerate(dict.fromkeys(services))}

    def style(self, service: str) -> str:
        return f"s{self.numbers[service]}"

    def letter(self, service: str) -> Html:
        lap, index = divmod(self.numbers[service], len(_LETTERS))
        return tag(f"b.letter.{self.style(service)}", _LETTERS[index], lap + 1 if lap else None)

    def rules(self) -> str:
        """Each service's colour, and its filter of the hosts."""
        return "".join(
            f".s{n}{{--hue:{_HUES[n % len(_HUES)]}}}#only-s{n}:checked~.map .host:not(.has-s{n}){{display:none}}\n"
            for n in self.numbers.values()
        )


def state_badge(standing: Standing, count: int | None = None) -> Html:
    return tag(f"span.state.{standing.tone}", f"{SIGNS[standing.tone]} ", count and f"{count} ", standing.words)
