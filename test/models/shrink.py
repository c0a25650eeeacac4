"""Cuts a failing case down to one that a person can read."""

from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")

MAX_TRIES = 400


def shrunk(items: list[T], fails: Callable[[list[T]], Any]) -> list[T]:
    """Leaves out ever shorter runs of items, for as long as the rest still fails."""
    tries = 0
    run = len(items)
    while run > 1:
        run = (run + 1) // 2
        start = 0
        while start < len(items) and tries < MAX_TRIES:
            tries += 1
            rest = items[:start] + items[start + run:]
            if fails(rest):
                items = rest
            else:
                start += run
    return items
