// For Drizzle. Rows name the table's fields, and come back as Drizzle's own queries give them.

import { getTableColumns, is, SQL, sql } from "drizzle-orm";
import {
  getTableConfig,
  PgArray,
  type PgColumn,
  PgCustomColumn,
  PgDialect,
  PgTable,
} from "drizzle-orm/pg-core";
import { Call, type Result, type SqlFunction } from "./call.js";
import type { Inputs, Output, Strict, ValuesOf } from "./inference.js";
import { installSql } from "./install-sql.js";
import { type Field, Model, quoteName } from "./model.js";
import type { AnyRow, SyncOptions, UpsertOptions } from "./options.js";
import {
  cannotSend,
  encode,
  isPlainObject,
  JsonText,
  type Kind,
  NULL,
  stringify,
} from "./values.js";

export * from "./common.js";

/** A database or a transaction, on any of Drizzle's drivers for PostgreSQL. */
export interface Database {
  execute(query: SQL): PromiseLike<unknown>;
}

/** Inserts each row, or updates the row that shares any of the keys with it. */
export function upsert<Table extends PgTable, const Options extends UpsertOptions<ValuesOf<Table>>>(
  db: Database,
  table: Table,
  rows: NoInfer<Inputs<Table, Options>>,
  options: Options & NoInfer<Strict<Options, UpsertOptions, Table>>,
): Promise<Result<Output<Table, Options>>[]> {
  return run("upsert", db, table, rows, options);
}

/** Inserts, updates and deletes until the table holds these rows. */
export function syncTable<
  Table extends PgTable,
  const Options extends SyncOptions<ValuesOf<Table>>,
>(
  db: Database,
  table: Table,
  rows: NoInfer<Inputs<Table, Options>>,
  options: Options & NoInfer<Strict<Options, SyncOptions, Table>>,
): Promise<Result<Output<Table, Options>>[]> {
  return run("upsert_sync", db, table, rows, options);
}

/** Installs or updates whichever edition the server allows. */
export async function install(db: Database): Promise<void> {
  await db.execute(sql.raw(installSql));
}

/** What Drizzle does not declare: the names that its `casing` makes, and its cache. */
interface Internals {
  dialect: { casing: { getColumnCasing(column: PgColumn): string } };
  $cache?: { invalidate?(change: { tables: PgTable[] }): Promise<void> };
}

async function run<Row>(
  sqlFunction: SqlFunction,
  db: Database,
  table: PgTable,
  rows: unknown,
  options: object,
): Promise<Result<Row>[]> {
  const internals = db as unknown as Internals;
  const model = new TableModel(table, internals);
  const call = new Call(sqlFunction, model, rows, options);
  const fields = call.returnedFields;
  const pieces = call.pieces((row) =>
    fields.map(({ column }, place) => `(${row}).${quoteName(column)} AS ${row.slice(2)}${place}`),
  );
  const statement = sql.join(
    pieces.flatMap((piece, place) =>
      place === 0 ? sql.raw(piece) : [sql.param(call.parameters[place - 1]), sql.raw(piece)],
    ),
  );

  // execute(), since select() may be answered by a replica or from the cache.
  const answer = await db.execute(statement).then(
    (found) => found as AnyRow[] | { rows: AnyRow[] },
    (error) => call.fail(error, error.cause ?? error),
  );
  await internals.$cache?.invalidate?.({ tables: model.written });
  const records = Array.from("rows" in answer ? answer.rows : answer, Object.values);
  return call.results(records, (values) =>
    Object.fromEntries(
      fields.map(({ name, described }, place) => [name, decode(described, values[place])]),
    ),
  );
}

function decode(column: PgColumn, value: unknown): unknown {
  if (value === null) return null;
  // Drizzle's own arrays fail on a NULL element of some types, which here would follow the write.
  if (is(column, PgArray) && Array.isArray(value)) {
    return value.map((element) => decode(column.baseColumn, element));
  }
  return column.mapFromDriverValue(value);
}

interface DrizzleField extends Field {
  described: PgColumn;
}

class TableModel extends Model<DrizzleField> {
  constructor(
    readonly table: PgTable,
    readonly db: Internals,
    readonly written: PgTable[] = [table],
  ) {
    const { schema, name } = getTableConfig(table);
    const columns = Object.entries(getTableColumns(table));
    const unique = uniqueNames(table);
    super(
      quoteName(schema, name),
      columns.map(([field, column]) => ({
        ...describe(field, column, db),
        isUnique: column.primary || column.isUnique || unique.includes(column.name),
      })),
    );
  }

  child(table: unknown): Model {
    if (!is(table, PgTable)) throw new TypeError("the table of children must be a Drizzle table");
    this.written.push(table);
    return new TableModel(table, this.db, this.written);
  }

  override referenced(name: string): Model | undefined {
    const column = this.find(name)?.described.name;
    const reference = getTableConfig(this.table)
      .foreignKeys.map((key) => key.reference())
      .find(({ columns }) => columns.some((part) => part.name === column));
    return reference && new TableModel(reference.foreignTable, this.db);
  }
}

/** The columns of the unique keys that the table declares apart from its fields. */
function uniqueNames(table: PgTable): unknown[] {
  const { primaryKeys, uniqueConstraints, indexes } = getTableConfig(table);
  const namesIn = (part: unknown): unknown[] =>
    is(part, SQL) ? part.queryChunks.flatMap(namesIn) : [(part as { name?: string })?.name];
  const uniqueIndexes = indexes.map(({ config }) => config).filter(({ unique }) => unique);
  return [...primaryKeys, ...uniqueConstraints, ...uniqueIndexes].flatMap(({ columns }) =>
    columns.flatMap(namesIn),
  );
}

function describe(name: string, column: PgColumn, db: Internals): DrizzleField {
  const supplier = (make: (() => unknown) | undefined) =>
    make &&
    (() => {
      const value = make();
      if (!is(value, SQL)) return encodeFor(column, value);
      const text = new PgDialect().sqlToQuery(value).sql;
      if (/^\(?(now\(\)|current_timestamp)\)?$/i.test(text.trim())) return encode("now", "other");
      throw new TypeError(`only Drizzle can compute "${name}": give it in every row`);
    });
  return {
    name,
    column: db.dialect.casing.getColumnCasing(column),
    described: column,
    encode: (value) => encodeFor(column, value),
    makeDefault: supplier(column.defaultFn),
    onUpdate: supplier(column.onUpdateFn),
    defaultsToNull: !column.notNull && column.default === undefined,
    isPrimary: column.primary,
  };
}

function encodeFor(column: PgColumn, value: unknown): JsonText {
  if (value === null || value === undefined) return NULL;
  if (typeof value === "object" && "getSQL" in value) throw cannotSend(value);
  if (is(column, PgArray) && Array.isArray(value)) {
    return new JsonText(stringify(value.map((element) => encodeFor(column.baseColumn, element))));
  }

  const kind = kindOf(column.getSQLType());
  const isCustom = is(column, PgCustomColumn);
  // For these, Drizzle's own conversion turns NaN into null, or takes the day in UTC.
  if (!isCustom && (kind === "json" || value instanceof Date)) return encode(value, kind);

  const sent = column.mapToDriverValue(value);
  if (kind === "json" && typeof sent === "string") {
    if (JSON.parse(sent) === null) throw new TypeError("a JSON null cannot be sent");
    return new JsonText(sent);
  }
  if (kind !== "json" && isPlainObject(sent)) throw cannotSend(sent);
  return encode(sent, kind);
}

function kindOf(sqlType: string): Kind {
  if (/^jsonb?$/.test(sqlType)) return "json";
  if (/^big(int|serial)$/.test(sqlType)) return "bigint";
  return sqlType === "date" ? "date" : "other";
}
