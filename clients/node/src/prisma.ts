// For Prisma 7. Rows name the model's fields, and come back as Prisma's own queries give them.

import { Call, type Result, type ServerError, type SqlFunction } from "./call.js";
import type { Inputs, Output, PrismaModel, Strict, ValuesOf } from "./inference.js";
import { installSql } from "./install-sql.js";
import { type Field, Model, quoteName } from "./model.js";
import type { AnyRow, SyncOptions, UpsertOptions } from "./options.js";
import { defaultOf } from "./prisma-defaults.js";
import { type Block, type Declaration, readSchema } from "./prisma-schema.js";
import { cannotSend, encode, isPlainObject, type JsonText, type Kind, NULL } from "./values.js";

export * from "./common.js";

/** A PrismaClient, or the client of an interactive transaction. */
export interface Client {
  $queryRawUnsafe(query: string, ...values: string[]): PromiseLike<unknown>;
}

/** Inserts each row, or updates the row that shares any of the keys with it. */
export function upsert<M extends PrismaModel, const Options extends UpsertOptions<ValuesOf<M>>>(
  prisma: Client,
  model: M,
  rows: NoInfer<Inputs<M, Options>>,
  options: Options & NoInfer<Strict<Options, UpsertOptions, M>>,
): Promise<Result<Output<M, Options>>[]> {
  return run("upsert", prisma, model, rows, options);
}

/** Inserts, updates and deletes until the model's table holds these rows. */
export function syncTable<M extends PrismaModel, const Options extends SyncOptions<ValuesOf<M>>>(
  prisma: Client,
  model: M,
  rows: NoInfer<Inputs<M, Options>>,
  options: Options & NoInfer<Strict<Options, SyncOptions, M>>,
): Promise<Result<Output<M, Options>>[]> {
  return run("upsert_sync", prisma, model, rows, options);
}

/** Installs or updates whichever edition the server allows. */
export async function install(prisma: Client): Promise<void> {
  await prisma.$queryRawUnsafe(installSql);
}

/** Prisma has no public way to learn a model's table and columns. */
interface Internals {
  _engineConfig?: { inlineSchema?: string; adapter?: { options?: { schema?: string } } };
  _globalOmit?: Record<string, Record<string, boolean> | undefined>;
}

interface Schema {
  blocks: Map<string, Block>;
  defaultSchema: string;
}

const schemas = new WeakMap<object, Schema>();

function schemaOf({ _engineConfig: config }: Internals): Schema {
  if (!config?.inlineSchema || !config.adapter) {
    throw new TypeError("this needs a client of Prisma 7 with a driver adapter");
  }
  const schema = schemas.get(config) ?? {
    blocks: readSchema(config.inlineSchema),
    defaultSchema: config.adapter.options?.schema ?? "public",
  };
  schemas.set(config, schema);
  return schema;
}

async function run<Row>(
  sqlFunction: SqlFunction,
  prisma: Client,
  delegate: unknown,
  rows: unknown,
  options: object,
): Promise<Result<Row>[]> {
  const name = modelName(delegate);
  const model = new TableModel(schemaOf(prisma as Internals), name);
  const call = new Call(sqlFunction, model, rows, options);
  const omitted = (prisma as Internals)._globalOmit?.[name.charAt(0).toLowerCase() + name.slice(1)];
  const fields = call.returnedFields.filter((field) => call.returning || !omitted?.[field.name]);
  const statement = call.statement((row) =>
    fields.map(
      (field, place) =>
        `${field.select(`(${row}).${quoteName(field.column)}`)} AS ${row.slice(2)}${place}`,
    ),
  );
  const records = await prisma.$queryRawUnsafe(statement, ...call.parameters).then(
    (found) => (found as AnyRow[]).map(Object.values),
    (error) => call.fail(error, serverError(error)),
  );
  return call.results(records, (values) =>
    Object.fromEntries(fields.map((field, place) => [field.name, field.decode(values[place])])),
  );
}

function modelName(delegate: unknown): string {
  const name = (delegate as { $name?: unknown } | undefined)?.$name;
  if (typeof name !== "string") throw new TypeError("name the model as in prisma.user");
  return name;
}

function serverError(error: { meta?: { driverAdapterError?: { cause?: AnyRow } } }): ServerError {
  const { originalCode, originalMessage, detail, hint } =
    error.meta?.driverAdapterError?.cause ?? {};
  return { code: originalCode, message: originalMessage, detail, hint } as ServerError;
}

interface PrismaField extends Field {
  select(column: string): string;
  decode(value: unknown): unknown;
}

class TableModel extends Model<PrismaField> {
  readonly #links: Declaration[];

  constructor(
    readonly schema: Schema,
    name: string,
  ) {
    const block = schema.blocks.get(name);
    if (!block) throw new TypeError(`this client has no model ${name}`);
    const isLink = ({ type }: Declaration) => (schema.blocks.get(type)?.kind ?? "enum") !== "enum";
    const members = block.members.filter(
      ({ type, attributes }) => !type.startsWith("Unsupported(") && !/@ignore\b/.test(attributes),
    );
    super(
      quoteName(block.schema ?? schema.defaultSchema, block.dbName),
      members.filter((one) => !isLink(one)).map((one) => describe(one, schema)),
      members.filter(isLink).map((link) => link.name),
    );
    this.#links = members.filter(isLink);
  }

  child(table: unknown): Model {
    return new TableModel(this.schema, modelName(table));
  }

  override referenced(name: string): Model | undefined {
    const link = this.#links.find(({ attributes }) =>
      /fields:\s*\[([^\]]*)/
        .exec(attributes)?.[1]
        ?.split(/\s*,\s*|\s+/)
        .includes(name),
    );
    return link && new TableModel(this.schema, link.type);
  }
}

function describe(declared: Declaration, schema: Schema): PrismaField {
  const { name, type, isList, attributes } = declared;
  const labels = schema.blocks.get(type)?.members;
  const kind = kindOf(declared);

  const toDatabase = (value: unknown): unknown => {
    if (Array.isArray(value) && isList) return value.map(toDatabase);
    // Prisma's operations, such as { increment: 1 }, would be stored as their text.
    if (isPlainObject(value) || Array.isArray(value)) throw cannotSend(value);
    if (kind === "timestamp" && typeof value === "string") return inUtc(value);
    return labels?.find((label) => label.name === value)?.dbName ?? value;
  };
  const send = (value: unknown): JsonText => {
    if (kind !== "json") return encode(toDatabase(value), kind);
    const isDbNull = !isPlainObject(value) && !Array.isArray(value) && typeof value === "object";
    return isDbNull && String(value) === "Prisma.DbNull" ? NULL : encode(value, kind);
  };
  const fromDatabase = (value: unknown): unknown => {
    if (value === null) return null;
    if (type === "DateTime") return new Date(value as number);
    return labels?.find((label) => label.dbName === value)?.name ?? value;
  };

  // The adapter reads a timestamptz as if the session were in UTC, and cannot read a list of enums.
  const milliseconds = (time: string) => `floor(extract(epoch FROM ${time}) * 1000)::float8`;
  const select = (column: string): string => {
    if (labels) return `${column}::text${isList ? "[]" : ""}`;
    if (type !== "DateTime") return column;
    return isList
      ? `ARRAY(SELECT ${milliseconds("t")} FROM unnest(${column}) AS t)`
      : milliseconds(column);
  };

  const makeDefault = defaultOf(attributes);
  return {
    name,
    column: declared.dbName,
    encode: send,
    makeDefault: makeDefault && (() => send(makeDefault())),
    onUpdate: /@updatedAt\b/.test(attributes) ? () => send(new Date()) : undefined,
    defaultsToNull: declared.isOptional && type !== "DateTime",
    isPrimary: /@id\b/.test(attributes),
    isUnique: declared.isUnique,
    select,
    decode: (value) =>
      isList ? ((value ?? []) as unknown[]).map(fromDatabase) : fromDatabase(value),
  };
}

function kindOf({ type, attributes }: Declaration): Kind {
  if (type === "Json") return "json";
  if (type === "BigInt") return "bigint";
  if (type !== "DateTime" || /\.Timestamptz\b/.test(attributes)) return "other";
  if (/\.Date\b/.test(attributes)) return "date";
  return /\.Time(tz)?\b/.test(attributes) ? "time" : "timestamp";
}

/** Prisma keeps UTC in a column without a zone, where the server would just drop an offset. */
function inUtc(text: string): string {
  const [, seconds = "", fraction = "", offset] =
    /^(.*\d:\d\d)(\.\d+)?\s*([+-]\d\d(?::?\d\d)?)$/.exec(text) ?? [];
  if (!offset) return text;
  // Date would make March 2 of February 30, and guess at 03/04/90.
  const day = seconds.slice(0, 10);
  if (!new Date(day).toJSON()?.startsWith(day)) {
    throw new RangeError(`${text} is out of range, or does not begin with YYYY-MM-DD`);
  }
  const moment = new Date(seconds + (offset.length === 3 ? `${offset}:00` : offset));
  return `${moment.toISOString().slice(0, -5)}${fraction}`;
}
