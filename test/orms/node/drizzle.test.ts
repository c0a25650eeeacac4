import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { syncTable, upsert } from "article-upsert/drizzle";
import { sql } from "drizzle-orm";
import { drizzle as onNodePostgres } from "drizzle-orm/node-postgres";
import { pgSchema, primaryKey, text, unique, uniqueIndex, withReplicas } from "drizzle-orm/pg-core";
import { drizzle as onPglite } from "drizzle-orm/pglite";
import { drizzle as onPostgresJs } from "drizzle-orm/postgres-js";
import pg from "pg";
import postgres from "postgres";
import { contract, keys, type Loose, ormContract, rolledBack, type Subject } from "./contract.js";
import * as tables from "./drizzle-schema.js";
import { IS_PORTABLE, observer, pglite } from "./servers.js";

const { users, notes } = tables;

function suite(db: Loose, stored: Subject["stored"], loadsMany = false) {
  const subject: Subject = {
    upsert: (...call) => upsert(db, ...call),
    sync: (...call) => syncTable(db, ...call),
    upsertAndRollBack: (...call) =>
      rolledBack(
        (body) => db.transaction(body),
        (tx) => upsert(tx, ...call),
      ),
    stored,
    tables,
    loadsMany,
  };
  contract(subject);
  ormContract(subject, notes);

  test("a result is what a query gives", async () => {
    const now = new Date();
    const row = { email: "a", nick: "abc", wall: now, days: [new Date(0)], prefs: [1], ratio: 0.5 };
    const [result] = await upsert(db, users, { ...row, blobs: [new Uint8Array(1)] }, { keys });
    assert.deepEqual([result.new], await db.select().from(users));
    assert.deepEqual(result.new?.wall, now);
    assert.deepEqual(await stored('SELECT "Nick Name" FROM app.users'), [["cba"]]);
  });

  test("an sql value is refused", async () => {
    for (const field of ["name", "prefs", "nick", "tags"]) {
      const row = { email: "a", [field]: sql`now()` };
      await assert.rejects(upsert(db, users, row, { keys }), /cannot be sent/);
    }
  });

  test("a null step of a path clears a field that has a default", async () => {
    await upsert(db, notes, { slug: "a", title: "A" }, { keys: "slug" });
    const rows = ["a", "b"].map((slug) => ({ slug, title: "A", look: null }));
    await subject.upsert(notes, rows, { keys: "slug", rename: { "look.paint.name": "color" } });
    assert.deepEqual(await stored("SELECT color FROM app.notes"), [[null], [null]]);
  });

  test("an ignored field still marks a delete", async () => {
    await upsert(db, notes, { slug: "a", title: "A" }, { keys: "slug" });
    const options = { columns: { "*": "ignore" }, delete_when: { color: "gone" } } as const;
    await upsert(db, notes, { slug: "a", color: "gone" }, { keys: "slug", ...options });
    assert.deepEqual(await stored("TABLE app.notes"), []);
  });

  test("a default that only some rows need is never lost in silence", async () => {
    const rows = [
      { slug: "a", title: "A", color: "blue" },
      { slug: "b", title: "B" },
    ];
    await assert.rejects(upsert(db, notes, rows, { keys: "slug" }), /default of "color"/);
    const [result] = await upsert(db, notes, rows[1], { keys: "slug" });
    assert.equal(result.new?.color, "red");
  });
}

const stored = observer();

describe("on node-postgres", () => {
  const pool = new pg.Pool();
  after(() => pool.end());
  suite(onNodePostgres(pool), stored, !IS_PORTABLE);

  test("a key may be declared apart from its field", async () => {
    await stored("CREATE TABLE app.parts (a text UNIQUE, b text UNIQUE, c text UNIQUE)");
    const made = () => text().$defaultFn(() => "made");
    const parts = pgSchema("app").table("parts", { a: made(), b: made(), c: made() }, (part) => [
      primaryKey({ columns: [part.a] }),
      unique().on(part.b),
      uniqueIndex().on(sql`lower(${part.c})`),
    ]);
    const row = { a: "1", b: "2", c: "3" };
    await upsert(onNodePostgres(pool), parts, row, { keys: "*", columns: { "*": "ignore" } });
    assert.deepEqual(await stored("TABLE app.parts"), [["1", "2", "3"]]);
  });

  test("casing applies, and the call goes to the primary", async () => {
    await stored("CREATE TABLE app.cased (first_name text UNIQUE)");
    const cased = pgSchema("app").table("cased", { firstName: text() });
    const db = withReplicas(onNodePostgres(pool, { casing: "snake_case" }), [{} as Loose]);
    const [result] = await upsert(db, cased, { firstName: "Ann" }, { keys: "firstName" });
    assert.deepEqual(result.new, { firstName: "Ann" });
  });
});

describe("on postgres.js", () => {
  const client = postgres();
  after(() => client.end());
  suite(onPostgresJs(client), stored);
});

const lite = await pglite();
if (lite) describe("on PGlite", () => suite(onPglite(lite.db), lite.stored));
