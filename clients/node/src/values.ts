// Writes JavaScript values as JSON from which the server reads the same values.

/** A value that has already been written as JSON. */
export class JsonText {
  constructor(readonly text: string) {}
}

export const NULL = new JsonText("null");

/**
 * The types of column, or of an array's element, in which a value can mean different things. A
 * "local timestamp" has no zone and holds the client's time of day, and a "timestamp" that of UTC.
 */
export type Kind =
  "json" | "date" | "time" | "timestamp" | "local timestamp" | "bigint" | "other" | "unknown";

export function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (typeof value !== "object" || value === null) return false;
  const prototype = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

/** As JSON.stringify, but it refuses what that would change or lose. */
export function stringify(value: unknown): string {
  if (value instanceof JsonText) return value.text;
  if (value === null || value === undefined) return "null";
  if (typeof value === "bigint") return String(value);
  if (typeof value === "string" || typeof value === "boolean" || Number.isFinite(value)) {
    return JSON.stringify(value);
  }
  if (Array.isArray(value)) return `[${Array.from(value, stringify).join(",")}]`;
  if (isPlainObject(value)) {
    const members = Object.entries(value)
      .filter(([, member]) => member !== undefined)
      .map(([name, member]) => `${JSON.stringify(name)}:${stringify(member)}`);
    return `{${members.join(",")}}`;
  }
  if (value instanceof Date) return JSON.stringify(value.toISOString());
  if (hasMethod(value, "toJSON") && !ArrayBuffer.isView(value)) return stringify(ownJson(value));
  throw cannotSend(value);
}

/** The date libraries give null for an invalid date, which would clear the column. */
function ownJson(value: { toJSON(): unknown }): unknown {
  const json = value.toJSON();
  if (json === null || json === undefined) throw new RangeError(`${value} has no value as JSON`);
  return json;
}

export function cannotSend(value: unknown): TypeError {
  const what = typeof value === "number" ? value : `a value of type ${value?.constructor?.name}`;
  return new TypeError(`${what} cannot be sent here`);
}

function hasMethod<Name extends string>(
  value: unknown,
  name: Name,
): value is Record<Name, () => unknown> {
  return typeof (value as Record<string, unknown>)[name] === "function";
}

/** Whether `encode` needs to know the column's kind for this value, or for one inside it. */
export function dependsOnKind(value: unknown): boolean {
  if (typeof value === "number") return !(Math.abs(value) <= Number.MAX_SAFE_INTEGER);
  if (Array.isArray(value) || isPlainObject(value)) return Object.values(value).some(dependsOnKind);
  return typeof value === "object" && value !== null;
}

export function encode(value: unknown, kind: Kind): JsonText {
  return new JsonText(stringify(kind === "json" ? value : toJson(value, kind)));
}

function toJson(value: unknown, kind: Kind): unknown {
  if (typeof value === "number") {
    if (kind === "bigint" && Number.isInteger(value) && !Number.isSafeInteger(value)) {
      throw new RangeError(`${value} may have been rounded: send a bigint or a string`);
    }
    // The numbers of jsonb have no NaN, no infinity and no negative zero.
    return Object.is(value, -0) ? "-0" : Number.isFinite(value) ? value : String(value);
  }
  if (typeof value !== "object" || value === null || isPlainObject(value)) return value;
  if (Array.isArray(value)) return value.map((element) => toJson(element, kind));
  if (value instanceof Date) return dateText(value, kind);
  if (ArrayBuffer.isView(value)) {
    if (value instanceof Uint8Array) return `\\x${hex(value)}`;
  } else if (hasMethod(value, "toPostgres")) {
    return value.toPostgres();
  } else if (hasMethod(value, "toJSON")) {
    // The objects of date libraries give their moment in UTC, as a Date does.
    const text = ownJson(value);
    const isMoment = typeof text === "string" && /^\d{4}-.*T.*Z$/.test(text);
    return isMoment && kind !== "other" ? dateText(new Date(text), kind) : text;
  }
  throw cannotSend(value);
}

const HEX = Array.from({ length: 256 }, (_, byte) => byte.toString(16).padStart(2, "0"));

function hex(bytes: Uint8Array): string {
  return Array.from(bytes, (byte) => HEX[byte]).join("");
}

function dateText(date: Date, kind: Kind): string {
  const utc = date.toISOString();
  if (kind === "unknown") throw new TypeError("the column's type is not known here: send text");
  if (kind === "time") return utc.slice(-13);
  if (kind !== "date" && kind !== "local timestamp") return utc;

  const wall = new Date(0);
  wall.setUTCFullYear(date.getFullYear(), date.getMonth(), date.getDate());
  wall.setUTCHours(date.getHours(), date.getMinutes(), date.getSeconds(), date.getMilliseconds());
  const local = wall.toISOString().slice(0, -1);
  if (kind === "local timestamp") return local;

  // new Date("1990-01-01") is midnight in UTC, and new Date(1990, 0, 1) is midnight here.
  const [utcDay, localDay] = [utc.slice(0, -14), local.slice(0, -13)];
  if (utcDay === localDay || utc.endsWith("T00:00:00.000Z")) return utcDay;
  if (local.endsWith("T00:00:00.000")) return localDay;
  throw new RangeError(`${utc} is ${localDay} here and ${utcDay} in UTC: send the day as text`);
}
