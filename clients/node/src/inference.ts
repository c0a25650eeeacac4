// Derives the types of an ORM's rows from the options of a call, and checks those options.

import type { AnyRow, Children, Lookup } from "./options.js";

export interface PrismaModel<Row = unknown> {
  [key: symbol]: { types: { payload: { scalars: Row } } };
}

/** A row of a Drizzle table or a Prisma model. */
export type RowOf<Table> = Table extends { $inferSelect: infer Row }
  ? Row
  : Table extends PrismaModel<infer Row>
    ? Row
    : AnyRow;

/** Prisma also takes text for a time or a decimal, which keeps all of its digits. */
type OrText<Value> = Value extends Date
  ? Value | string
  : Value extends bigint | { decimalPlaces: unknown }
    ? Value | string | number
    : Value;

/** The values that can be sent for a row. */
export type ValuesOf<Table> = Table extends { $inferSelect: unknown }
  ? RowOf<Table>
  : { [N in keyof RowOf<Table>]: OrText<RowOf<Table>[N]> };

type Option<Options, Name extends string> = Options extends { [N in Name]: infer Value }
  ? Value
  : Record<never, never>;

type WithOuterField<Path> = Path extends `${infer Outer}.${string}` ? Outer | Path : Path;
type Markers<Given> = Given extends string ? Given : keyof Given;
type LookupFields<Lookups> = Lookups[keyof Lookups] extends infer One
  ? One extends { by: infer By }
    ? By[keyof By]
    : never
  : never;

/** The members of a row whose values the model does not describe. */
type OtherFields<Options> = string &
  (
    | WithOuterField<Markers<Option<Options, "delete_when">> | keyof Option<Options, "rename">>
    | LookupFields<Option<Options, "lookup">>
    | keyof Option<Options, "formats">
  );

type Element<Child> = Child extends { as: string }
  ? unknown
  : Child extends { table: infer Table }
    ? Input<Table, Child>
    : never;

/** A row to send. A field that is missing or undefined keeps its stored value. */
export type Input<Table, Options> = {
  readonly [N in Exclude<keyof ValuesOf<Table>, OtherFields<Options>>]?:
    | ValuesOf<Table>[N]
    | (Options extends { skip_nulls: true } ? null : undefined);
} & { readonly [N in OtherFields<Options>]?: unknown } & {
  readonly [N in keyof Option<Options, "children">]?:
    | readonly Element<Option<Options, "children">[N]>[]
    | null;
} & (Options extends { unknown_fields: "ignore" } | { columns: { "*": "ignore" } }
    ? AnyRow
    : unknown);

/** One row or a list. Every field is optional, so a list would otherwise pass for a row. */
export type Inputs<Table, Options> =
  (Input<Table, Options> & { [Symbol.iterator]?: never }) | readonly Input<Table, Options>[];

/** A row of the results, which `returning` narrows. */
export type Output<Table, Options> = Options extends { returning: infer Names }
  ? Pick<RowOf<Table>, keyof RowOf<Table> & (Names extends readonly (infer One)[] ? One : Names)>
  : RowOf<Table>;

type Only<Given, Names> = { [N in keyof Given]: N extends Names ? unknown : never };

/** TypeScript allows unknown members in an argument whose type it infers. This type does not. */
export type Strict<Options, Allowed, Table> = Only<Options, keyof Allowed> & {
  [N in keyof Options]: N extends "columns"
    ? Only<Options[N], keyof RowOf<Table> | "*">
    : N extends "only_if" | "unless" | "scope" | "park" | "formats"
      ? Only<Options[N], keyof RowOf<Table>>
      : N extends "lookup"
        ? Only<Options[N], keyof RowOf<Table>> & {
            [F in keyof Options[N]]: Only<Options[N][F], keyof Lookup>;
          }
        : N extends "children"
          ? { [F in keyof Options[N]]: StrictChild<Options[N][F]> }
          : unknown;
};

type StrictChild<Child> = Child extends { table: infer Table }
  ? Children<ValuesOf<Table>> & Strict<Child, Children, Table>
  : never;
