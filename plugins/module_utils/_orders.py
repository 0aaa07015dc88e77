"""The orders of a rollout: one type for each thing that a host can be told to do. They travel as JSON."""

from __future__ import annotations

from typing import TYPE_CHECKING, Union

from ._typing import TypedDict

if TYPE_CHECKING:
    from typing import Literal

    from ._formats import GatewaySpec, ProbeSpec, Route, Spec, VerifySpec
    from ._load.messages import Baseline, GateSpec
    from ._messages import MemberRef, Replaced


class Check(TypedDict, total=False):
    """How to tell that a member serves."""

    verify: VerifySpec
    # False for a member that was running already, and so may have healed before.
    is_new: bool
    # False while the other members are being started in the same step.
    peers_started: bool
    # In a prefill/decode service: the launchers of the other replicas, and requests to send through the router.
    relies_on: list[tuple[str, int]]
    through: list[ProbeSpec]
    # With this, it counts as verified only when the gate has passed it.
    awaits_gate: bool
    # Whether the service's own routers know it, and can be told to leave it out.
    can_be_held_back: bool
    # With this, the service's own routers send it nothing until it is told to resume.
    is_held_back: bool


class _ForService(TypedDict):
    # An order is carried out only under the lock of this service.
    service: str


class _ForMember(_ForService):
    member: MemberRef


class StageOrder(_ForMember):
    """Writes the generation directory."""

    action: Literal["stage"]
    spec: Spec


class Adapt(_ForMember):
    """Loads and unloads LoRA adapters."""

    action: Literal["adapt"]
    adapters: dict[str, str]
    verify: VerifySpec


class ReadAhead(_ForMember):
    """Reads the weights into the page cache, while the old member still serves."""

    action: Literal["read ahead"]
    # The directory on the host.
    weights: str


class Drain(_ForMember):
    """Takes the member out of its service's own routers, and waits for its requests to end."""

    action: Literal["drain"]


class Resume(_ForMember):
    """Undoes `Drain`."""

    action: Literal["resume"]


class Leave(_ForMember):
    """Stops the container. `discard` also removes the container, and `remove` its generations too."""

    action: Literal["stop", "discard", "remove"]


class Start(_ForMember):
    """Runs the container. The baseline stays with the generation, for the run that follows a killed one."""

    action: Literal["start"]
    baseline: Baseline | None


class Verify(_ForMember):
    """Waits for a real answer, and records it."""

    action: Literal["verify"]
    check: Check


class Abandon(_ForMember):
    """Collects the logs of a start that failed, and stops the container."""

    action: Literal["abandon"]


class Tidy(_ForMember):
    """Deletes the member's other generations."""

    action: Literal["tidy"]


class ForgetSecrets(_ForMember):
    """Deletes the secrets of a member that is stopped, so that it cannot start with them again."""

    action: Literal["forget secrets"]


class Measure(_ForMember):
    """Takes the gate's baseline from a member of the old version."""

    action: Literal["measure"]
    gate: GateSpec


class Judge(_ForMember):
    """Has the gate judge a member of the new version."""

    action: Literal["judge"]
    gate: GateSpec
    baseline: Baseline | None


class ForReplaced(_ForMember):
    """Is about the foreign container that the member replaces."""

    action: Literal["stop replaced", "start replaced", "forget replaced"]
    replaced: Replaced


class AwaitReplaced(_ForMember):
    """Waits until a foreign container that was started again listens on its ports."""

    action: Literal["await replaced"]
    replaced: Replaced
    timeout: int


class Refresh(_ForService):
    """Writes again those of the host's own files that differ from what is wanted."""

    action: Literal["refresh"]


class GatewayChange(TypedDict):
    # None keeps the settings and the secrets that the gateway has.
    settings: GatewaySpec | None
    add: list[Route]
    drop: list[str]


class Configure(_ForService):
    """Starts a gateway, or gives it new settings and routes."""

    action: Literal["configure"]
    change: GatewayChange
    # With this it is about the service's part of the endpoint.
    at_endpoint: bool
    # The service whose gateway has the port now. That gateway ends, and its replicas stay in rotation.
    takes_over: str | None


class Retire(_ForService):
    """Removes a gateway, or a service from the endpoint."""

    action: Literal["retire"]
    at_endpoint: bool
    # Whether the endpoint goes with its last service.
    may_end_endpoint: bool


class Admit(_ForService):
    """Puts a replica into rotation at each gateway that has its service, once it runs `generation` and is reached."""

    action: Literal["admit"]
    route: Route
    generation: str
    # The keys of the routes to the dead hosts that it has left.
    displaces: list[str]


class TakeOut(_ForService):
    """Takes a replica out of rotation, and waits for its requests to end."""

    action: Literal["take out"]
    route: Route


class TakeOutIfDead(_ForService):
    """Takes a replica out of rotation if its launcher does not answer."""

    action: Literal["take out if dead"]
    route: Route


MemberOrder = Union[
    StageOrder,
    Adapt,
    ReadAhead,
    Drain,
    Resume,
    Leave,
    Start,
    Verify,
    Abandon,
    Tidy,
    ForgetSecrets,
    Measure,
    Judge,
    ForReplaced,
    AwaitReplaced,
]
GatewayOrder = Union[Configure, Retire, Admit, TakeOut, TakeOutIfDead]
Order = Union[MemberOrder, GatewayOrder, Refresh]
