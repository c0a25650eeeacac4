// For node-postgres, postgres.js and PGlite. Rows name the table's columns.

import { Call, type Result, type SqlFunction } from "./call.js";
import { installSql } from "./install-sql.js";
import { type Field, Model, quoteName } from "./model.js";
import type { AnyRow, SyncOptions, UpsertOptions } from "./options.js";
import { dependsOnKind, encode, type Kind } from "./values.js";

export * from "./common.js";

interface Described {
  rows: unknown[];
  fields: { name: string; dataTypeID: number }[];
}

interface NodePostgres {
  query(query: { text: string; values: string[]; rowMode: "array" }): Promise<Described>;
}

interface PGlite {
  exec(text: string): Promise<unknown>;
  query(text: string, values: string[], options: { rowMode: "array" }): Promise<Described>;
}

interface PostgresJs {
  unsafe(
    text: string,
    values: string[],
  ): { values(): PromiseLike<unknown[] & { columns: { name: string; type: number }[] }> };
}

/** A pool, a connection or a transaction. */
export type Client = NodePostgres | PostgresJs | PGlite;

/** Inserts each row, or updates the row that shares any of the keys with it. */
export function upsert<Row = AnyRow>(
  client: Client,
  table: string,
  rows: object | readonly object[],
  options: NoInfer<UpsertOptions<Row>>,
): Promise<Result<Row>[]> {
  return run("upsert", client, table, rows, options as UpsertOptions);
}

/** Inserts, updates and deletes until the table holds these rows. */
export function syncTable<Row = AnyRow>(
  client: Client,
  table: string,
  rows: readonly object[],
  options: NoInfer<SyncOptions<Row>>,
): Promise<Result<Row>[]> {
  return run("upsert_sync", client, table, rows, options as SyncOptions);
}

/** Installs or updates whichever edition the server allows. */
export async function install(client: Client): Promise<void> {
  await query(client, installSql);
}

async function run<Row>(
  sqlFunction: SqlFunction,
  client: Client,
  table: string,
  rows: unknown,
  options: UpsertOptions | SyncOptions,
): Promise<Result<Row>[]> {
  // Most values mean the same in any column, which saves asking the server for the types.
  const described = new Map<unknown, Field[]>();
  for (const name of dependsOnKind([rows, options]) ? tablesOf(table, options) : []) {
    described.set(name, await describe(client, name));
  }
  const call = new Call(sqlFunction, new Table(table, described), rows, options);
  const statement = call.statement(
    (row) => call.returning?.map((column) => `(${row}).${quoteName(column)}`) ?? [`(${row}).*`],
  );
  const { rows: records, fields } = await query(client, statement, call.parameters).catch((error) =>
    call.fail(error, error),
  );
  return call.results(records as unknown[][], (values) =>
    Object.fromEntries(values.map((value, place) => [fields[place + 1]?.name, value])),
  );
}

async function query(client: Client, text: string, values: string[] = []): Promise<Described> {
  if ("unsafe" in client) {
    const rows = await client.unsafe(text, values).values();
    const fields = (rows.columns ?? []).map(({ name, type }) => ({ name, dataTypeID: type }));
    return { rows: [...rows], fields };
  }
  if ("exec" in client) return client.query(text, values, { rowMode: "array" });
  return client.query({ text, values, rowMode: "array" });
}

function tablesOf(table: unknown, { children = {} }: UpsertOptions): unknown[] {
  return [table, ...Object.values(children).flatMap((child) => tablesOf(child.table, child))];
}

// The OIDs of built-in types, each followed by that of its array.
const KINDS: [Kind, number[]][] = [
  ["json", [114, 199, 3802, 3807]],
  ["date", [1082, 1182]],
  ["timestamp", [1114, 1115]],
  ["bigint", [20, 1016]],
];

async function describe(client: Client, table: unknown): Promise<Field[]> {
  // The names come as a value, since postgres.js may transform those of a result's columns.
  const { rows, fields } = await query(
    client,
    `SELECT json_agg(attname ORDER BY attnum)::text, (NULL::${quoteTable(table)}).*
     FROM pg_attribute WHERE attrelid = $1::text::regclass AND attnum > 0 AND NOT attisdropped`,
    [quoteTable(table)],
  );
  const names: string[] = JSON.parse((rows as [[string]])[0][0]);
  // In a column without a zone, node-postgres writes the local time, and the others UTC.
  const writesLocalTime = !("unsafe" in client || "exec" in client);
  return names.map((name, place) => {
    const type = fields[place + 1]?.dataTypeID;
    let kind = KINDS.find(([, oids]) => oids.some((oid) => oid === type))?.[0] ?? "other";
    if (kind === "timestamp" && writesLocalTime) kind = "local timestamp";
    return { name, column: name, encode: (value) => encode(value, kind) };
  });
}

class Table extends Model {
  constructor(
    name: unknown,
    readonly described: Map<unknown, Field[]>,
  ) {
    super(quoteTable(name), described.get(name) ?? []);
  }

  child(table: unknown): Model {
    return new Table(table, this.described);
  }
}

/** Quotes `users` or `app.users`. Case counts, and only a part with a dot needs quotes. */
function quoteTable(table: unknown): string {
  const part = '("(?:[^"]|"")+"|[^."]+)';
  const match = typeof table === "string" && new RegExp(`^(?:${part}\\.)?${part}$`).exec(table);
  if (!match) throw new TypeError(`${String(table)} is not the name of a table`);
  const names = match.slice(1).filter(Boolean);
  return names.map((name) => (name.startsWith('"') ? name : quoteName(name))).join(".");
}
