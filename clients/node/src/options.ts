// The options of a call, as the manual describes them. They name the model's fields.

export type AnyRow = Record<string, unknown>;

type Name<Row> = keyof Row & string;
type Names<Row> = Name<Row> | readonly Name<Row>[];
type ByField<Row, Value> = { readonly [N in Name<Row>]?: Value };
type Values<Row> = { readonly [N in keyof Row]?: Row[N] | null };
type Alternatives<Row> = { readonly [N in keyof Row]?: Row[N] | null | readonly (Row[N] | null)[] };

/** A field, the fields of one composite key, every unique index, or one index. */
export type Key<Row> = Names<Row> | `${Name<Row>},${string}` | "*" | { readonly index: string };

/** `["ssoId", "email"]` is two keys, and `[["orderId", "sku"]]` is one key of two fields. */
export type Keys<Row> = Exclude<Key<Row>, readonly unknown[]> | readonly Key<Row>[];

export type Rule =
  | "replace"
  | "insert_only"
  | "fill"
  | "set_once"
  | "add"
  | "greatest"
  | "least"
  | "append"
  | "union"
  | "merge"
  | "merge_shallow"
  | "touch"
  | "revision"
  | "ignore"
  | { readonly function: string };

export type Format =
  "unix_seconds" | "unix_millis" | "unix_micros" | "base64" | "hex" | "json_text";

export interface Lookup {
  by: Readonly<Record<string, string>>;
  missing?: "error" | "insert";
}

interface RowOptions<Row> {
  keys: Keys<Row>;
  columns?: ByField<Row, Rule> & { readonly "*"?: Rule };
  version?: Names<Row>;
  ties?: "apply" | "stale";
  only_if?: Alternatives<Row>;
  unless?: Alternatives<Row>;
  insert?: boolean;
  soft_delete?: Name<Row>;
  rename?: Readonly<Record<string, string>>;
  formats?: ByField<Row, Format>;
  unknown_fields?: "error" | "ignore";
  skip_nulls?: boolean;
  lookup?: ByField<Row, Lookup>;
  children?: Readonly<Record<string, Children>>;
}

interface CallOptions<Row> extends RowOptions<Row> {
  scope?: Values<Row>;
  max_rejects?: number;
  returning?: Names<Row>;
  results?: "all" | "changes";
}

interface ListOptions<Row> {
  delete?: boolean;
  max_deletes?: number | `${number}%`;
  duplicates?: "error" | "last";
  conflicts?: "error" | "first_key";
  keyless?: "error" | "insert";
  park?: Values<Row>;
}

export interface Children<Row = AnyRow> extends RowOptions<Row>, ListOptions<Row> {
  /** Of the same kind as the call's own: a name, a Drizzle table or a Prisma model. */
  table: string | object;
  via?: Name<Row>;
  as?: string;
  position?: Name<Row>;
}

export interface UpsertOptions<Row = AnyRow> extends CallOptions<Row> {
  delete_when?: string | Readonly<AnyRow>;
  lock_unchanged?: boolean;
}

export interface SyncOptions<Row = AnyRow> extends CallOptions<Row>, ListOptions<Row> {
  within?: Names<Row>;
  dry_run?: boolean;
}
