"""The product's own four SQLSTATEs. Every other error stays the driver's."""

from typing import ClassVar


class UpsertError(Exception):
    """The call wrote nothing. `__cause__` is the driver's error.

    `detail` holds values of rows, which the message does not, so the message is safe to log.
    """

    sqlstate: ClassVar[str]

    def __init__(self, message: str, detail: str | None = None, hint: str | None = None) -> None:
        super().__init__(message)
        self.detail = detail
        self.hint = hint


class KeyConflict(UpsertError):
    """The keys of one input match different rows. Trying again does not help."""

    sqlstate = "23U01"


class SetOnceViolation(UpsertError):
    """An input would change a `set_once` field that already has a value."""

    sqlstate = "23U02"


class DuplicateInput(UpsertError):
    """Several inputs of a sync have the same key."""

    sqlstate = "23U03"


class TooManyDeletes(UpsertError):
    """A sync would delete more rows than `max_deletes` allows."""

    sqlstate = "23U04"


BY_SQLSTATE: dict[str | None, type[UpsertError]] = {
    kind.sqlstate: kind for kind in (KeyConflict, SetOnceViolation, DuplicateInput, TooManyDeletes)}
