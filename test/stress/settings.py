"""STRESS_SEED picks the random choices, and STRESS_SCALE multiplies the sizes."""

import contextlib
import math
import os
from collections.abc import Iterator
from random import Random

SEED = int(os.environ.get("STRESS_SEED", "1"))
SCALE = float(os.environ.get("STRESS_SCALE", "1"))

# Tests hold the generators to what they reach, which another seed or a smaller run may miss.
IS_USUAL_RUN = SEED == 1 and SCALE >= 1


def scaled(size: float) -> int:
    return math.ceil(size * SCALE)


def capped(size: float) -> int:
    """For a check with no random choices, which a larger run would not improve."""
    return min(scaled(size), math.ceil(size))


@contextlib.contextmanager
def seeded(case: int = 0) -> Iterator[Random]:
    """The random choices of one case. A failure names the seed that makes it the first case."""
    try:
        yield Random(SEED + case)
    except Exception as error:
        error.add_note(f"Repeat with STRESS_SEED={SEED + case}")
        raise
