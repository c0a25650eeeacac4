// What the modules for the drivers, Drizzle and Prisma must all do.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { beforeEach, test } from "node:test";
import {
  DuplicateInput,
  KeyConflict,
  type Result,
  SetOnceViolation,
  TooManyDeletes,
} from "article-upsert";

// biome-ignore lint/suspicious/noExplicitAny: types.ts tests the types, and this the behaviour.
export type Loose = any;
type Write = (table: Loose, rows: Loose, options: Loose) => Promise<Result<Loose>[]>;

export interface Subject {
  upsert: Write;
  sync: Write;
  upsertAndRollBack: Write;
  /** Runs SQL apart from the library under test, and gives the last result's rows as arrays. */
  stored(query: string): Promise<unknown[][]>;
  tables: Record<"users" | "customers" | "orders" | "lines" | "tags" | "orderTags", unknown>;
  /** Run after schema.sql. */
  setUp?: string;
  /** The value of the enum that is stored as "professional". */
  professional?: string;
  loadsMany?: boolean;
}

const SCHEMA = readFileSync("../schema.sql", "utf8");
export const keys = ["sso", "email"] as const;
export const actions = (results: Result<unknown>[]) => results.map(({ action }) => action);

export function contract({ upsert, sync, stored, tables, ...subject }: Subject): void {
  const { users } = tables;
  beforeEach(() => stored(`${SCHEMA}; ${subject.setUp ?? ""}; SELECT 1`));

  test("a scope that is no plain object is not taken for an empty one", async () => {
    await upsert(users, { email: "ann", name: "Ann" }, { keys });
    for (const scope of [7, new Map([["name", "Bob"]]), Promise.resolve({ name: "Bob" })]) {
      await assert.rejects(sync(users, [{ email: "bob" }], { keys, scope }), /plain object/);
    }
    assert.deepEqual(await stored("SELECT email FROM app.users"), [["ann"]]);
  });

  test("an invalid date of a date library does not clear its column", async () => {
    class Invalid {
      toJSON = () => null;
    }
    for (const row of [{ born: new Invalid() }, { prefs: { due: new Invalid() } }]) {
      await assert.rejects(upsert(users, { email: "ann", ...row }, { keys }));
    }
  });

  test("either key finds the row", async () => {
    const [first] = await upsert(users, { email: "ann", credits: 7n }, { keys });
    assert.deepEqual(
      { ...first, new: first.new.email },
      { ord: 1, action: "inserted", new: "ann", old: null, changed: null, error: null },
    );
    const [second] = await upsert(users, [{ sso: "s1", email: "ann", credits: 1n }], {
      keys,
      columns: { credits: "add" },
    });
    assert.deepEqual(second.changed, ["sso", "credits"]);
    assert.deepEqual([second.old.credits, second.new.credits].map(String), ["7", "8"]);
    assert.deepEqual(await upsert(users, [], { keys }), []);
  });

  test("values arrive whole", async () => {
    const values = {
      email: "Zoë's $1 🙂",
      avatar: Buffer.from([0, 255, 92]),
      credits: 2n ** 53n + 1n,
      balance: "12345678901234567890.0123456789",
      ratio: 0.1 + 0.2,
      seen: "2026-03-01T00:00:00.123456+09:00",
      plan: subject.professional ?? "professional",
      tags: ["a,b", 'say "hi"', "NULL", "\\"],
      prefs: { sizes: [1, 2.5, null], gone: undefined },
      blobs: [new Uint8Array([0]), new Uint8Array([123, 125])],
    };
    const [result] = await upsert(users, values, { keys });
    const columns = Object.keys(values).map((name) => `${name}::text`);
    assert.deepEqual(await stored(`SELECT ${columns} FROM app.users`), [
      [
        values.email,
        "\\x00ff5c",
        "9007199254740993",
        values.balance,
        "0.30000000000000004",
        "2026-03-01 00:00:00.123456+09",
        "professional",
        String.raw`{"a,b","say \"hi\"","NULL","\\"}`,
        '{"sizes": [1, 2.5, null]}',
        String.raw`{"\\x00","\\x7b7d"}`,
      ],
    ]);
    const row = result.new;
    assert.deepEqual(
      [[...row.avatar], String(row.credits), String(row.balance), row.plan, row.tags, row.prefs],
      [
        [0, 255, 92],
        "9007199254740993",
        values.balance,
        values.plan,
        values.tags,
        { sizes: [1, 2.5, null] },
      ],
    );
    assert.equal(new Date(row.seen).toISOString(), "2026-02-28T15:00:00.123Z");
    assert.deepEqual(actions(await upsert(users, values, { keys })), ["unchanged"]);
  });

  test("a date keeps its day, east and west of UTC", async (t) => {
    t.after(() => {
      process.env.TZ = "Asia/Tokyo";
    });
    for (const [zone, doubtful] of [
      ["Asia/Tokyo", "1990-01-01T20:00Z"],
      ["America/New_York", "1990-01-01T02:00Z"],
    ]) {
      process.env.TZ = zone;
      for (const born of [new Date(1990, 0, 1), new Date("1990-01-01"), new Date(1990, 0, 1, 12)]) {
        const [result] = await upsert(users, { email: "a", born, days: [born] }, { keys });
        assert.deepEqual(await stored("SELECT born::text, days::text FROM app.users"), [
          ["1990-01-01", "{1990-01-01}"],
        ]);
        const again = await upsert(users, { email: "a", born: result.new.born }, { keys });
        assert.deepEqual(actions(again), ["unchanged"]);
      }
      const call = upsert(users, { email: "a", born: new Date(doubtful) }, { keys });
      await assert.rejects(call, /born: .* send the day as text/);
    }
  });

  test("numbers that JSON lacks, and documents that are no objects", async () => {
    const ratios = [Number.NaN, Number.POSITIVE_INFINITY, -0];
    const documents = ['{"a": 1}', [null], false];
    const rows = ratios.map((ratio, n) => ({ email: `${n}`, ratio, prefs: documents[n] }));
    await upsert(users, rows, { keys });
    assert.deepEqual(await stored("SELECT ratio::text, prefs::text FROM app.users ORDER BY 1"), [
      ["-0", "false"],
      ["Infinity", "[null]"],
      ["NaN", String.raw`"{\"a\": 1}"`],
    ]);
  });

  test("what cannot be sent is refused before any write", async () => {
    for (const bad of [
      { prefs: { x: Number.NaN } },
      { prefs: [Number.NaN] },
      { prefs: { x: Buffer.from("1") } },
      { prefs: new Map() },
      { name: () => "Ann" },
      { credits: 2 ** 53 + 2 },
      { seen: new Date("no date") },
      ["a list"],
    ]) {
      const call = upsert(users, [{ email: "ann" }, bad], { keys, max_rejects: -1 });
      await assert.rejects(
        call,
        (error) => error instanceof TypeError || error instanceof RangeError,
      );
    }
    assert.deepEqual(await stored("SELECT 1 FROM app.users"), []);
  });

  test("an undefined scope or list of rows does not widen a sync", async () => {
    await upsert(users, { email: "a" }, { keys });
    const options = { keys, max_deletes: -1 };
    await assert.rejects(sync(users, [], { ...options, scope: { name: undefined } }), TypeError);
    await assert.rejects(sync(users, undefined, options), TypeError);
    assert.deepEqual(await stored("SELECT email FROM app.users"), [["a"]]);
  });

  test("a missing or undefined field stays, and null clears", async () => {
    const before = ["a", "b", "c"].map((name) => ({ email: name, name, prefs: {} }));
    await upsert(users, before, { keys });
    const rows = [{ email: "a" }, { email: "b", name: undefined }, { email: "c", name: null }];
    await upsert(users, [...rows, { email: "c", prefs: null }], { keys });
    assert.deepEqual(await stored("SELECT name, prefs::text FROM app.users ORDER BY email"), [
      ["a", "{}"],
      ["b", "{}"],
      [null, null],
    ]);
  });

  test("max_rejects counts for the whole batch", async () => {
    const rows = [{ email: "a", credits: null }, { sso: "b", emial: "b" }, { email: "c" }];
    await assert.rejects(upsert(users, rows, { keys, max_rejects: 1 }));
    const results = await upsert(users, rows, { keys, max_rejects: 2 });
    assert.deepEqual(
      results.map(({ error }) => error?.code),
      ["23502", "42703", undefined],
    );
    assert.equal(results[1].error?.input, rows[1]);
  });

  test("the four errors", async () => {
    await upsert(
      users,
      ["a", "b"].map((email) => ({ sso: email, email })),
      { keys },
    );
    await assert.rejects(
      upsert(users, { sso: "a", email: "b" }, { keys }),
      (error) => error instanceof KeyConflict && /\(email\)=\(b\)/.test(`${error.detail}`),
    );
    const columns = { sso: "set_once" };
    await assert.rejects(
      upsert(users, { sso: "c", email: "b" }, { keys, columns }),
      SetOnceViolation,
    );
    await assert.rejects(sync(users, [{ sso: "a" }, { sso: "a" }], { keys }), DuplicateInput);
    await assert.rejects(sync(users, [], { keys }), TooManyDeletes);
  });

  test("a sync and its dry run", async () => {
    const born = new Date(2000, 0, 1);
    await upsert(users, [{ email: "a", born }, { email: "b", born }, { email: "c" }], { keys });
    for (const [dry_run, emails] of [
      [true, "abc"],
      [false, "acd"],
    ]) {
      const rows = [{ email: "a" }, { email: "d" }];
      const [inserted, deleted] = await sync(users, rows, { keys, scope: { born }, dry_run });
      assert.deepEqual([inserted.ord, inserted.new.email], [2, "d"]);
      assert.deepEqual([deleted.ord, deleted.new, deleted.old.email], [null, null, "b"]);
      const query = "SELECT string_agg(email, '' ORDER BY email) FROM app.users";
      assert.deepEqual(await stored(query), [[emails]]);
    }
  });

  test("a marker, and a column named action", async () => {
    await upsert(users, [{ email: "a" }, { email: "b" }], { keys });
    const rows = [
      { email: "a", op: "d" },
      { email: "b", op: "u", action: "login" },
    ];
    const results = await upsert(users, rows, { keys, delete_when: { op: "d" } });
    assert.deepEqual(actions(results), ["deleted", "updated"]);
    assert.equal(results[1].new.action, "login");
  });

  test("field names hold in keys, options and results", async () => {
    const keys = ["nick", "email"];
    await upsert(users, [{ nick: "a", email: "a" }, { email: "b" }], { keys });
    const [kept, skipped, conflict] = await upsert(
      users,
      [
        { email: "b", Alias: "b" },
        { email: "a", name: "Ann" },
        { nick: "a", email: "b" },
      ],
      {
        keys,
        rename: { Alias: "nick" },
        columns: { nick: "fill" },
        only_if: { nick: [null, "z"] },
        returning: "nick",
        max_rejects: 1,
      },
    );
    assert.deepEqual(
      [kept.changed, kept.new, skipped.action],
      [["nick"], { nick: "b" }, "skipped"],
    );
    assert.deepEqual(
      conflict.error?.matches?.map(({ key }) => key),
      keys,
    );
    const index = { index: "users_email_key" };
    const [result] = await upsert(users, { email: "a" }, { keys: index, returning: [] });
    assert.deepEqual([result.action, result.new], ["unchanged", null]);
  });

  test("a nested payload", async () => {
    await upsert(
      users,
      { data: { mail: "a", at: 1700001215, born: new Date(1990, 0, 1) } },
      {
        keys,
        rename: { "data.mail": "email", "data.at": "seen", "data.born": "born" },
        formats: { seen: "unix_seconds" },
      },
    );
    assert.deepEqual(await stored("SELECT email, seen::text, born::text FROM app.users"), [
      ["a", "2023-11-15 07:33:35+09", "1990-01-01"],
    ]);
  });

  test("children and lookups", async () => {
    const options = {
      keys: "number",
      max_rejects: 1,
      lookup: { customerId: { by: { email: "customer" } } },
      children: {
        lines: { table: tables.lines, keys: [["orderId", "sku"]] },
        tags: {
          table: tables.orderTags,
          keys: "orderId,tagId",
          as: "tag",
          position: "place",
          lookup: { tagId: { by: { name: "tag" }, missing: "insert" } },
        },
      },
    };
    await upsert(tables.customers, { id: 7, email: "ann" }, { keys: "id" });
    const lines = [{ sku: "A", qty: 2, due: new Date(2026, 0, 1) }, { sku: "B" }];
    const order = { number: "N1", customer: "ann", lines, tags: ["gift", "rush"] };
    const [first] = await upsert(tables.orders, order, options);
    assert.equal(first.new.customerId, 7);
    assert.deepEqual(actions(await upsert(tables.orders, order, options)), ["unchanged"]);

    const [changed, bad] = await upsert(
      tables.orders,
      [
        { number: "N1", lines: [{ sku: "A", qty: 3 }] },
        { number: "N2", lines: [{ sku: "A" }, { sku: "B", qty: 0 }] },
      ],
      options,
    );
    assert.deepEqual([changed.changed, bad.error?.path], [["lines"], "lines[2]"]);
    assert.deepEqual(await stored("SELECT sku, due::text FROM app.lines"), [["A", "2026-01-01"]]);
    assert.deepEqual(await stored("SELECT max(place) FROM app.order_tags"), [[2]]);
  });

  test("a rollback undoes the call", async () => {
    const results = await subject.upsertAndRollBack(users, { email: "a" }, { keys });
    assert.deepEqual(actions(results), ["inserted"]);
    assert.deepEqual(await stored("SELECT 1 FROM app.users"), []);
  });

  test("100,000 rows", { skip: !subject.loadsMany }, async () => {
    const rows = Array.from({ length: 100_000 }, (_, n) => ({ name: `t${n}` }));
    const last = (await upsert(tables.tags, rows, { keys: "name" })).at(-1);
    assert.deepEqual([last?.ord, last?.new.name], [100_000, "t99999"]);
    assert.deepEqual(await stored("SELECT count(*)::int FROM app.tags"), [[100_000]]);
  });
}

/** For Drizzle and Prisma, whose model of notes makes its own id and time of change. */
export function ormContract({ upsert, sync, stored, tables }: Subject, notes: unknown): void {
  test("a column's name is refused", async () => {
    await assert.rejects(upsert(tables.users, { "Nick Name": "x" }, { keys }), /write "nick"/);
    const options = { keys: "nick", rename: { "Nick Name": "name" } };
    await assert.rejects(upsert(tables.users, { nick: "x" }, options), /choose another name/);
  });

  test("the ORM's defaults fill a new row and spare a stored one", async () => {
    const rows = ["a", "b"].map((slug) => ({ slug, title: "Mine" }));
    const [a, b] = await upsert(notes, rows, { keys: "slug" });
    assert.notEqual(a.new.id, b.new.id);
    await stored("UPDATE app.notes SET updated = '2000-01-01'");

    const again = [{ slug: "a" }, { id: b.new.id, title: "New" }];
    const [same, changed] = await upsert(notes, again, { keys: ["id", "slug"] });
    assert.deepEqual([same.action, same.new.id], ["unchanged", a.new.id]);
    assert.deepEqual(changed.changed, ["title", "updated"]);
    assert.ok(Math.abs(changed.new.updated - Date.now()) < 300_000);
  });

  test("a key is not ignored with the other fields, however it is named", async () => {
    const [{ new: note }] = await upsert(notes, { title: "Old" }, { keys: "id" });
    const columns = { "*": "ignore", title: "replace" };
    for (const keys of ["id", "*", [{ index: "notes_pkey" }]]) {
      await upsert(notes, { id: note.id, title: "New" }, { keys, columns });
      assert.deepEqual(await stored("SELECT id, title FROM app.notes"), [[note.id, "New"]]);
    }
  });

  test("a sync makes up no key unless it is told to", async () => {
    for (const keys of ["id", "*", [{ index: "notes_pkey" }]]) {
      await assert.rejects(sync(notes, [{ title: "New" }], { keys }));
    }
    const results = await sync(notes, [{ title: "New" }], { keys: "id", keyless: "insert" });
    assert.deepEqual(actions(results), ["inserted"]);
  });
}

/** Runs `work` in the library's transaction, which an error then rolls back. */
export async function rolledBack<T>(
  transaction: (body: (tx: Loose) => Promise<never>) => Promise<unknown>,
  work: (tx: Loose) => Promise<T>,
): Promise<T> {
  let result: T | undefined;
  const undone = transaction(async (tx) => {
    result = await work(tx);
    throw new Error("undo");
  });
  await assert.rejects(undone, /undo/);
  return result as T;
}
