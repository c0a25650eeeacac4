"""What a call returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, Literal, NotRequired, TypedDict, TypeVar

T = TypeVar("T")

Action = Literal["inserted", "updated", "unchanged", "deleted", "stale", "skipped", "unmatched",
                 "rejected"]


class Match(TypedDict):
    key: str
    id: str


class Reject(TypedDict):
    """Why an input was rejected. The server words `message` and `detail`, so they name columns."""

    code: str
    message: str
    detail: NotRequired[str | None]
    input: NotRequired[Mapping[str, Any] | None]
    path: NotRequired[str]
    ids: NotRequired[list[str]]
    matches: NotRequired[list[Match]]


@dataclass(frozen=True, slots=True)
class Result(Generic[T]):
    """What happened to one input. `ord` counts from 1, and is None for a row that a sync lacked."""

    ord: int | None
    action: Action
    new: T | None
    old: T | None
    changed: list[str] | None
    error: Reject | None
