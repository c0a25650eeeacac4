// Turns rows, keys and options from a model's names and values into the table's.

import { encodeOther, type Field, type Model } from "./model.js";
import type { AnyRow, Children, Key, Lookup, Rule, SyncOptions, UpsertOptions } from "./options.js";
import { encode, isPlainObject } from "./values.js";

export type AnyOptions = UpsertOptions & SyncOptions & Partial<Children>;

/** How one member of a row is sent. */
interface Member {
  name: string;
  encode(value: unknown): unknown;
  column?: string;
}

interface EncodedRow {
  members: AnyRow;
  given: Set<string>;
}

export function listed<T>(value: T | readonly T[] | undefined): readonly T[] {
  return value === undefined ? [] : Array.isArray(value) ? value : [value as T];
}

function mapEntries<T>(
  object: Readonly<Record<string, T | undefined>>,
  change: (name: string, value: T) => [string, unknown],
): AnyRow {
  // A number, a Map or a promise has no entries, and an empty scope is the whole table.
  if (!isPlainObject(object)) throw new TypeError("an option with names must be a plain object");
  return Object.fromEntries(
    Object.entries(object).flatMap(([name, value]) =>
      value === undefined ? [] : [change(name, value)],
    ),
  );
}

/**
 * The rows for one table: those of the call, or all the lists of one of its children. Call `encode`
 * on every row, and then `finish`, which completes those rows and the options.
 */
export class Request {
  readonly keys: string[];
  readonly options: AnyRow = {};
  /** The required columns whose default could not be sent. */
  readonly unfilled: Field[] = [];

  readonly #children: Request[] = [];
  readonly #members = new Map<string, Member>();
  readonly #rows: EncodedRow[] = [];
  readonly #keyColumns: Set<string>;
  readonly #paths: string[];
  /** The columns that an option reads or fills, which so get no default. */
  readonly #taken: unknown[];
  readonly #dropped: Set<string | undefined>;

  constructor(
    readonly model: Model,
    readonly given: AnyOptions,
    readonly syncs: boolean,
  ) {
    // These go first, since they say what the members of a row mean.
    const { keys, children, lookup, rename, ...others } = given;
    for (const [name, value] of Object.entries({ children, lookup, rename, ...others })) {
      if (value !== undefined) this.options[name] = value && this.#option(name, value);
    }
    this.keys = listed(keys as Key<AnyRow>[]).map((key) => this.#key(key));
    this.#keyColumns = this.#findKeyColumns();
    this.#paths = [...this.#members.keys()].filter((name) => name.includes("."));
    this.#taken = ["version", "scope", "within", "lookup", "position", "via", "delete_when"]
      .map((option) => this.options[option])
      .flatMap((names) => (isPlainObject(names) ? Object.keys(names) : listed(names)));
    const dropped = model.fields.filter(
      (one) => one.makeDefault && this.#rule(one) === "ignore" && !this.#taken.includes(one.column),
    );
    this.#dropped = new Set(dropped.map((field) => field.column));
  }

  #findKeyColumns(): Set<string> {
    const { fields } = this.model;
    const named = this.keys.flatMap((key) => key.split(","));
    if (named.every((name) => fields.some(({ column }) => column === name))) return new Set(named);
    // "*" or the name of an index could stand for any of the unique fields.
    return new Set([...named, ...fields.filter((one) => one.isUnique).map((one) => one.column)]);
  }

  #key(key: Key<AnyRow>): string {
    if (typeof key === "object" && "index" in key) return key.index;
    const names = typeof key === "string" ? key.split(",").map((name) => name.trim()) : key;
    return names.map((name) => this.model.columnOf(name)).join(",");
  }

  #option(option: string, value: unknown): unknown {
    const columnOf = (name: string) => this.model.columnOf(name);
    const encodeFor = (name: string) => this.model.find(name)?.encode ?? encodeOther;
    const object = value as AnyRow;
    // Leaving out one of these conditions would widen what the call may change.
    if (["scope", "only_if", "unless", "delete_when"].includes(option) && isPlainObject(value)) {
      const lost = Object.keys(value).find((name) => value[name] === undefined);
      if (lost) throw new TypeError(`"${lost}" in ${option} is undefined`);
    }
    switch (option) {
      case "soft_delete":
      case "via":
      case "position":
        return columnOf(value as string);
      case "version":
      case "within":
      case "returning":
        return listed(value as string[]).map(columnOf);
      case "columns":
      case "formats":
        return mapEntries(object, (name, setting) => [columnOf(name), setting]);
      case "scope":
      case "park":
        return mapEntries(object, (name, one) => [columnOf(name), encodeFor(name)(one)]);
      case "only_if":
      case "unless":
        return mapEntries(object, (name, any) => [
          columnOf(name),
          listed(any).map(encodeFor(name)),
        ]);
      case "delete_when":
        if (typeof value === "string") return this.#member(value).name;
        return mapEntries(object, (name, marks) => {
          const member = this.#member(name);
          return [member.name, listed(marks).map(member.encode)];
        });
      case "rename":
        return this.#rename(value as Record<string, string>);
      case "lookup":
        return mapEntries(object, (name, one) => [
          columnOf(name),
          this.#lookup(name, one as Lookup),
        ]);
      case "children":
        return mapEntries(object, (name, child) => [name, this.#child(name, child as Children)]);
      default:
        return value;
    }
  }

  #rename(names: Record<string, string>): AnyRow {
    const targets = Object.entries(names).map(([name, to]) => [name, this.#member(to)] as const);
    for (const [name, target] of targets) {
      this.model.refuseColumn(name);
      this.#members.set(name, { ...target, name });
    }
    return Object.fromEntries(targets.map(([name, target]) => [name, target.name]));
  }

  #lookup(name: string, lookup: Lookup): AnyRow {
    const parent = this.model.referenced(name);
    const by = mapEntries(lookup.by, (parentName, source) => {
      // A field that is named like the one to look up is the lookup's own.
      if (source === name || !this.model.field(source)) {
        if (source !== this.model.columnOf(name)) this.model.refuseColumn(source);
        const encodeOwn = parent?.find(parentName)?.encode ?? ((own) => encode(own, "unknown"));
        this.#members.set(source, { name: source, encode: encodeOwn });
      }
      return [parent?.columnOf(parentName) ?? parentName, this.#member(source).name];
    });
    return { ...lookup, by };
  }

  #child(name: string, { table, as, ...options }: Children): AnyRow {
    this.model.refuseColumn(name);
    const child = new Request(this.model.child(table), options, true);
    const wrap = (row: unknown) => (as === undefined || isPlainObject(row) ? row : { [as]: row });
    this.#children.push(child);
    this.#members.set(name, {
      name,
      encode: (rows) =>
        Array.isArray(rows)
          ? Array.from(rows, (row) => child.encode(wrap(row)))
          : encodeOther(rows),
    });
    return Object.assign(child.options, { table: child.model.sqlName, keys: child.keys });
  }

  #member(name: string): Member {
    let member = this.#members.get(name);
    if (!member) {
      const field = this.model.find(name);
      const encode = field && !this.given.formats?.[name] ? field.encode : encodeOther;
      member = { name: field?.column ?? name, encode, column: field?.column };
      this.#members.set(name, member);
    }
    return member;
  }

  encode(row: unknown): AnyRow {
    if (!isPlainObject(row)) throw new TypeError("a row must be a plain object");
    const given = new Set<string>();
    const members = this.#encodeMembers(row, "", given);
    this.#rows.push({ members, given });
    return members;
  }

  #encodeMembers(row: AnyRow, prefix: string, given: Set<string>): AnyRow {
    // Without a prototype, "__proto__" is a name like any other.
    const encoded: AnyRow = Object.create(null);
    for (const [name, value] of Object.entries(row)) {
      if (value === undefined) continue;
      const path = prefix + name;
      const { column, ...member } = this.#member(path);
      const sentAs = prefix ? name : member.name;
      if (this.#dropped.has(column)) continue;
      if (!column && isPlainObject(value) && this.#paths.some((p) => p.startsWith(`${path}.`))) {
        encoded[sentAs] = this.#encodeMembers(value, `${path}.`, given);
        continue;
      }
      try {
        encoded[sentAs] = member.encode(value);
      } catch (error) {
        if (error instanceof Error) error.message = `${path}: ${error.message}`;
        throw error;
      }
      if (value === null && this.given.skip_nulls) continue;
      if (column) given.add(column);
      // A null step makes every field below it null.
      for (const known of value === null ? this.#paths : []) {
        const below = this.#member(known).column;
        if (below && !this.#dropped.has(below) && known.startsWith(`${path}.`)) given.add(below);
      }
    }
    return encoded;
  }

  /** Adds the values that the ORM would have supplied, with the rules that they need. */
  finish(): void {
    for (const field of this.model.fields) {
      const rule = this.#rule(field);
      if (this.#taken.includes(field.column) || rule === "revision") continue;
      const lacking = () => this.#rows.filter(({ given }) => !given.has(field.column));
      if (field.onUpdate && (rule ?? "touch") === "touch") {
        this.#setRule(field, "touch");
        for (const { members } of lacking()) members[field.column] = field.onUpdate();
      } else if (field.makeDefault && this.given.insert !== false) {
        this.#supply(field, field.makeDefault, lacking());
      }
    }
    for (const child of this.#children) {
      child.finish();
      this.unfilled.push(...child.unfilled);
    }
  }

  #rule(field: Field): Rule | undefined {
    const hasOwn = this.#keyColumns.has(field.column) || field.onUpdate;
    return this.given.columns?.[field.name] ?? (hasOwn ? undefined : this.given.columns?.["*"]);
  }

  #setRule(field: Field, rule: Rule): void {
    this.options.columns = { ...(this.options.columns as AnyRow), [field.column]: rule };
  }

  #supply(field: Field, makeDefault: () => unknown, lacking: EncodedRow[]): void {
    if (lacking.length === 0) return;
    // The default must not replace a stored value, but a rule holds for all the rows of a call.
    const isMark = field.column === this.options.soft_delete;
    const canKeepStored =
      lacking.length === this.#rows.length ||
      field.isPrimary ||
      isMark ||
      this.keys.every((key) => key === field.column) ||
      this.#rule(field) === "insert_only";
    if (!canKeepStored) {
      if (field.defaultsToNull) throw new TypeError(unfilledMessage(field));
      this.unfilled.push(field);
      return;
    }

    if (!isMark) this.#setRule(field, "insert_only");
    const needsKey =
      this.syncs && this.#keyColumns.has(field.column) && this.given.keyless !== "insert";
    for (const { members, given } of lacking) {
      if (needsKey && ![...this.#keyColumns].some((column) => given.has(column))) continue;
      members[field.column] = makeDefault();
    }
  }
}

export function unfilledMessage({ name }: Field): string {
  return (
    `The default of "${name}" is the ORM's, and cannot be sent for just some rows. ` +
    "Give the field in every row, or give its column a default in the database."
  );
}
