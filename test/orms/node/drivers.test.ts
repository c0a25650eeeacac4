import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { type Client, syncTable, upsert } from "article-upsert";
import pg from "pg";
import postgres from "postgres";
import { contract, keys, type Loose, rolledBack, type Subject } from "./contract.js";
import { observer, pglite } from "./servers.js";

const RENAMES = [
  ["users", "Nick Name", "nick"],
  ["customers", "Mail", "email"],
  ["orders", "Customer", "customerId"],
  ["lines", "Order", "orderId"],
  ["lines", "Qty", "qty"],
  ["tags", "Label", "name"],
  ["order_tags", "Order", "orderId"],
  ["order_tags", "Tag", "tagId"],
].map(([table, from, to]) => `ALTER TABLE app.${table} RENAME "${from}" TO "${to}"`);

function suite(
  client: Client,
  stored: Subject["stored"],
  transaction: (body: (tx: Loose) => Promise<never>) => Promise<unknown>,
  wallClock: string,
  loadsMany = false,
) {
  contract({
    upsert: (...call) => upsert(client, ...call),
    sync: (...call) => syncTable(client, ...call),
    upsertAndRollBack: (...call) => rolledBack(transaction, (tx) => upsert(tx, ...call)),
    stored,
    tables: {
      users: "app.users",
      customers: "app.customers",
      orders: "app.orders",
      lines: "app.lines",
      tags: "app.tags",
      orderTags: "app.order_tags",
    },
    setUp: RENAMES.join(";"),
    loadsMany,
  });

  test("a time without a zone is written as the driver writes it", async () => {
    await upsert(
      client,
      "app.users",
      { email: "a", wall: new Date("2026-01-01T00:00Z") },
      { keys },
    );
    assert.deepEqual(await stored("SELECT wall::text FROM app.users"), [[wallClock]]);
  });

  test("a name stays a name", async () => {
    await stored('CREATE TABLE app."User.$1""; --" ("a""\\" int UNIQUE, __proto__ int)');
    const row = JSON.parse('{"a\\"\\\\": 1, "__proto__": 2}');
    const [result] = await upsert(client, 'app."User.$1""; --"', row, { keys: 'a"\\' });
    assert.deepEqual(result.new, row);
    await assert.rejects(upsert(client, "users, '[]') --", [], { keys }), { code: "42704" });
  });
}

const stored = observer();

describe("node-postgres", () => {
  const pool = new pg.Pool();
  after(() => pool.end());
  const transaction = async (body: (tx: pg.PoolClient) => Promise<never>) => {
    const client = await pool.connect();
    await client.query("BEGIN");
    await body(client).finally(() => client.query("ROLLBACK").then(() => client.release()));
  };
  suite(pool, stored, transaction, "2026-01-01 09:00:00", true);
});

describe("postgres.js", () => {
  const sql = postgres();
  after(() => sql.end());
  suite(sql, stored, (body) => sql.begin(body), "2026-01-01 00:00:00");

  test("a date keeps its day when the driver renames columns", async (context) => {
    const camel = postgres({ transform: postgres.camel });
    context.after(() => camel.end());
    await stored("ALTER TABLE app.users DROP name; ALTER TABLE app.users RENAME born TO born_on");
    await upsert(camel, "app.users", { email: "a", born_on: new Date(1990, 0, 1) }, { keys });
    assert.deepEqual(await stored("SELECT born_on::text FROM app.users"), [["1990-01-01"]]);
  });
});

const lite = await pglite();
if (lite) {
  describe("PGlite", () => {
    suite(lite.db, lite.stored, (body) => lite.db.transaction(body), "2026-01-01 00:00:00");
  });
}
