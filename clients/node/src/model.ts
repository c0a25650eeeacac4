// What a call needs to know about a table. Each library's module describes its own models.

import { encode, type JsonText } from "./values.js";

export interface Field {
  name: string;
  column: string;
  encode(value: unknown): JsonText;
  /** A value that the ORM supplies itself for a new row, and the server knows nothing of. */
  makeDefault?: () => JsonText;
  onUpdate?: () => JsonText;
  /** On the server, where a lost default would then go unnoticed. */
  defaultsToNull?: boolean;
  isPrimary?: boolean;
  /** Alone or with others. */
  isUnique?: boolean;
}

export abstract class Model<F extends Field = Field> {
  readonly #byName: Map<string, F>;
  readonly #byColumn: Map<string, F>;

  /** `relations` are the model's members that have no column. */
  constructor(
    readonly sqlName: string,
    readonly fields: F[],
    readonly relations: string[] = [],
  ) {
    this.#byName = new Map(fields.map((field) => [field.name, field]));
    this.#byColumn = new Map(fields.map((field) => [field.column, field]));
  }

  /** The model that `table` names in the option `children`. */
  abstract child(table: unknown): Model;

  /** The model that the foreign key on this field refers to, if that is known. */
  referenced(_name: string): Model | undefined {
    return undefined;
  }

  field(name: string): F | undefined {
    return this.#byName.get(name);
  }

  /** Returns undefined for a name that the model does not know, which the server then judges. */
  find(name: string): F | undefined {
    const field = this.field(name);
    if (field) return field;
    if (this.relations.includes(name)) {
      throw new TypeError(`"${name}" is a relation: give its fields, or use lookup or children`);
    }
    this.refuseColumn(name);
    return undefined;
  }

  /** The server would take a member of this name for that field, but not encoded as one. */
  refuseColumn(name: string): void {
    const meant = this.nameOf(name);
    if (meant !== name) {
      throw new TypeError(
        `"${name}" is the column of a field: write "${meant}", or choose another name`,
      );
    }
  }

  columnOf(name: string): string {
    return this.find(name)?.column ?? name;
  }

  nameOf(column: string): string {
    return this.#byColumn.get(column)?.name ?? column;
  }
}

export function encodeOther(value: unknown): JsonText {
  return encode(value, "other");
}

export function quoteName(...parts: (string | undefined)[]): string {
  return parts.flatMap((part) => (part ? `"${part.replaceAll('"', '""')}"` : [])).join(".");
}
