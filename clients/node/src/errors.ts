/**
 * The call wrote nothing. `cause` is the driver's error. `detail` holds values of rows, which the
 * message does not.
 */
export abstract class UpsertError extends Error {
  abstract readonly code: string;
  readonly detail: string | undefined;
  readonly hint: string | undefined;

  constructor(message: string, options: ErrorOptions & { detail?: string; hint?: string } = {}) {
    super(message, options);
    this.detail = options.detail;
    this.hint = options.hint;
  }
}

/** The keys of one input match different rows. Trying again does not help. */
export class KeyConflict extends UpsertError {
  override readonly name = "KeyConflict";
  readonly code = "23U01";
}

/** An input would change a `set_once` field that already has a value. */
export class SetOnceViolation extends UpsertError {
  override readonly name = "SetOnceViolation";
  readonly code = "23U02";
}

/** Several inputs of a sync have the same key. */
export class DuplicateInput extends UpsertError {
  override readonly name = "DuplicateInput";
  readonly code = "23U03";
}

/** A sync would delete more rows than `max_deletes` allows. */
export class TooManyDeletes extends UpsertError {
  override readonly name = "TooManyDeletes";
  readonly code = "23U04";
}
