// One call of `upsert` or `upsert_sync`: its statement, its results and its errors.

import { DuplicateInput, KeyConflict, SetOnceViolation, TooManyDeletes } from "./errors.js";
import type { Field, Model } from "./model.js";
import type { AnyRow } from "./options.js";
import { type AnyOptions, listed, Request, unfilledMessage } from "./request.js";
import { stringify } from "./values.js";

export type Action =
  "inserted" | "updated" | "unchanged" | "deleted" | "stale" | "skipped" | "unmatched" | "rejected";

/** Why an input was rejected. The server words `message` and `detail`, so they name columns. */
export interface Reject {
  code: string;
  message: string;
  detail?: string | null;
  input?: unknown;
  path?: string;
  ids?: string[];
  matches?: { key: string; id: string }[];
}

/** What happened to one input. `ord` counts from 1, and is null for a row that a sync lacked. */
export interface Result<Row = AnyRow> {
  ord: number | null;
  action: Action;
  new: Row | null;
  old: Row | null;
  changed: string[] | null;
  error: Reject | null;
}

export type SqlFunction = "upsert" | "upsert_sync";

/** What the server said, as most drivers put it on their errors. */
export interface ServerError {
  code?: string;
  message?: string;
  detail?: string;
  hint?: string;
}

const OWN_ERRORS = new Map<unknown, new (...args: [string, object]) => Error>([
  ["23U01", KeyConflict],
  ["23U02", SetOnceViolation],
  ["23U03", DuplicateInput],
  ["23U04", TooManyDeletes],
]);

// As JSON text, these reach us alike from every driver. IS NULL would also hold for a row of NULLs.
const SUMMARY =
  "json_build_array(r.ord, r.action, r.changed, r.error, " +
  "num_nonnulls(r.new), num_nonnulls(r.old))::text AS summary";

export class Call<F extends Field> {
  /** The arguments data, keys and options, as text. */
  readonly parameters: [string, string, string];
  readonly returning: readonly string[] | undefined;
  readonly #rows: readonly unknown[];
  readonly #request: Request;

  constructor(
    readonly sqlFunction: SqlFunction,
    readonly model: Model<F>,
    rows: unknown,
    options: object,
  ) {
    if (rows === undefined) throw new TypeError("the rows are undefined");
    this.#rows = [...listed(rows)];
    this.#request = new Request(model, options as AnyOptions, sqlFunction === "upsert_sync");
    const data = this.#rows.map((row) => this.#request.encode(row));
    this.#request.finish();
    const keys = this.#request.keys.map((key) => `"${key.replace(/["\\]/g, "\\$&")}"`);
    this.parameters = [stringify(data), `{${keys.join(",")}}`, stringify(this.#request.options)];
    this.returning = this.#request.options.returning as string[] | undefined;
  }

  get returnedFields(): F[] {
    return this.model.fields.filter((field) => this.returning?.includes(field.column) ?? true);
  }

  /** The statement, in the four pieces that surround the parameters. */
  pieces(columnsOf: (row: "r.new" | "r.old") => string[]): [string, string, string, string] {
    const selected = [SUMMARY, ...columnsOf("r.new"), ...columnsOf("r.old")].join(", ");
    return [
      `SELECT ${selected} FROM ${this.sqlFunction}(NULL::${this.model.sqlName}, `,
      "::text, ",
      "::text::text[], ",
      "::text::jsonb) AS r",
    ];
  }

  statement(columnsOf: (row: "r.new" | "r.old") => string[]): string {
    return this.pieces(columnsOf).reduce((text, piece, place) => `${text}$${place}${piece}`);
  }

  /** Each record holds the summary, the columns of `new`, and then those of `old`. */
  results<Row>(records: unknown[][], makeRow: (values: unknown[]) => AnyRow): Result<Row>[] {
    const nameOf = (column: string) => this.model.nameOf(column);
    return records.map((record) => {
      const [ord, action, changed, error, hasNew, hasOld] = JSON.parse(record[0] as string);
      const middle = (record.length + 1) / 2;
      if (error && ord) error.input = this.#rows[ord - 1];
      for (const match of (!error?.path && error?.matches) || []) {
        match.key = match.key.split(",").map(nameOf).join(",");
      }
      return {
        ord,
        action,
        new: hasNew ? (makeRow(record.slice(1, middle)) as Row) : null,
        old: hasOld ? (makeRow(record.slice(middle)) as Row) : null,
        changed: changed?.map(nameOf) ?? null,
        error,
      };
    });
  }

  /** Throws one of our errors if the server's has one of our codes, or else `error` itself. */
  fail(error: unknown, { code, message = "", detail, hint }: ServerError): never {
    const Own = OWN_ERRORS.get(code);
    if (Own) throw new Own(message, { detail, hint, cause: error });
    const field = this.#request.unfilled.find(({ column }) => message.includes(`"${column}"`));
    if (code === "23502" && field && error instanceof Error) {
      error.message += `\n${unfilledMessage(field)}`;
    }
    throw error;
  }
}
