// npm install && npm run build && npm start
// (connects through the PG* variables; needs an empty database)
import assert from "node:assert/strict";
import { drizzle } from "drizzle-orm/node-postgres";
import { migrate } from "drizzle-orm/node-postgres/migrator";
import pg from "pg";
import { users } from "./schema.js";
import { KeyConflict, type Result, upsert } from "./upsert.js";

const db = drizzle(new pg.Pool());
await migrate(db, { migrationsFolder: "migrations" });

const keys = ["sso_id", "email"];

function show(results: Result<typeof users.$inferSelect>[]): void {
  for (const { action, row, error } of results) console.log(action, row?.email ?? error?.code);
}

const ann: typeof users.$inferInsert = {
  email: "ann@example.com",
  name: "Ann",
  avatar: Buffer.from([0x00, 0xff, 0x5c]),
  credits: 9007199254740993n,
  balance: "12345678901234567890.0123456789",
  seenAt: "2026-03-01 09:00:00.123456+09",
  born: "1990-01-01",
  plan: "pro",
  tags: ["a,b", 'say "hi"', "NULL"],
  prefs: { theme: "dark", sizes: [1, 2] },
};
show(await upsert(db, users, ann, keys));

// Ann gains an id and loses her name. Her other fields are absent, and so they stay.
const batch = [
  { email: "ann@example.com", ssoId: "sso-1", name: null },
  { email: "bob@example.com", ssoId: "sso-2", name: "Bob" },
];
show(await upsert(db, users, batch, keys));

const gift = { email: "ann@example.com", credits: 2n };
show(await upsert(db, users, gift, keys, { columns: { credits: "add" } }));
const [{ row }] = await upsert(db, users, gift, keys, { columns: { credits: "add" } });
assert.deepEqual(row, (await db.select().from(users).orderBy(users.id))[0]);

const mixedUp = { email: "ann@example.com", ssoId: "sso-2" };
show(await upsert(db, users, mixedUp, keys, { max_rejects: 1 }));
try {
  await upsert(db, users, mixedUp, keys);
} catch (error) {
  if (!(error instanceof KeyConflict)) throw error;
  console.log("KeyConflict:", error.message);
}

await db.$client.end();
