import { type Column, getTableColumns, sql } from "drizzle-orm";
import type { NodePgDatabase } from "drizzle-orm/node-postgres";
import type { PgTable } from "drizzle-orm/pg-core";
import pg from "pg";

/** The keys of one input match different rows. Trying again does not help. */
export class KeyConflict extends Error {}

export type Reject = { code: string; message: string; detail?: string };
export type Result<Row> = { action: string; row: Row | null; error: Reject | null };

/** Upserts one row or many. An undefined field keeps its stored value, and null clears it. */
export async function upsert<Table extends PgTable>(
  db: Pick<NodePgDatabase, "execute">,
  table: Table,
  rows: Partial<Table["$inferInsert"]> | Partial<Table["$inferInsert"]>[],
  keys: string[],
  options: object = {},
): Promise<Result<Table["$inferSelect"]>[]> {
  const columns: [string, Column][] = Object.entries(getTableColumns(table));
  const data = ([rows].flat() as Record<string, unknown>[]).map((row) =>
    Object.fromEntries(columns.map(([field, column]) => [column.name, encode(column, row[field])])),
  );
  // execute(), because withReplicas() would send a select() to a replica.
  const result = await db
    .execute(sql`
      SELECT action AS _action, error AS _error, new IS NULL AS _none, (new).*
      FROM upsert(NULL::${table}, ${JSON.stringify(data)}::jsonb, ${sql.param(keys)},
                  ${JSON.stringify(options)})`)
    .catch((error: Error) => {
      const { cause } = error;
      const isConflict = cause instanceof pg.DatabaseError && cause.code === "23U01";
      throw isConflict ? new KeyConflict(cause.detail, { cause }) : error;
    });
  return result.rows.map((row) => ({
    action: row._action as string,
    error: row._error as Reject | null,
    row: row._none
      ? null
      : Object.fromEntries(columns.map(([field, col]) => [field, decode(col, row[col.name])])),
  }));
}

/** JSON.stringify alone would garble a Buffer, refuse a bigint and turn NaN into null. */
function encode(column: Column, value: unknown): unknown {
  if (value == null) return value;
  const sent = column.mapToDriverValue(value);
  if (sent instanceof Uint8Array) return `\\x${Buffer.from(sent).toString("hex")}`;
  if (typeof sent === "object") return sent;
  return /^jsonb?$/.test(column.getSQLType()) ? JSON.parse(String(sent)) : String(sent);
}

function decode(column: Column, value: unknown): unknown {
  return value === null ? null : column.mapFromDriverValue(value);
}
