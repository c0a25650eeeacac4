"""Searches for a serial order that explains what concurrent clients saw (Wing and Gong)."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple


class Step(NamedTuple):
    """Something that took effect at one instant between the ticks `sent` and `answered`.

    `apply` gives the state after it, or None if its result is impossible in the state given.
    A step that is `read_only` leaves every state as it is.
    """

    sent: int
    answered: int
    apply: Callable[[Any], Hashable | None]
    read_only: bool = False


def explains(threads: Sequence[Sequence[Step]], first: Hashable, last: Hashable) -> bool:
    """Can the threads be interleaved, each in its own order, to lead from `first` to `last`?"""
    start = ((0,) * len(threads), first)
    seen = {start}
    pending = [start]
    while pending:
        positions, state = pending.pop()
        heads = [(thread[position], number)
                 for number, (thread, position) in enumerate(zip(threads, positions))
                 if position < len(thread)]
        if not heads:
            if state == last:
                return True
            continue
        horizon = min(step.answered for step, _ in heads)
        moves = []
        # The step that was answered first is the likeliest, so it goes on top of the stack.
        for step, number in sorted(heads, key=lambda head: -head[0].answered):
            if step.sent > horizon or (after := step.apply(state)) is None:
                continue
            move = ((*positions[:number], positions[number] + 1, *positions[number + 1:]), after)
            if step.read_only:
                moves = [move]  # taking it now rules out nothing else
                break
            moves.append(move)
        pending += [move for move in moves if move not in seen]
        seen.update(moves)
    return False
