// psql -f prisma/migrations/0_users/migration.sql && npm install && npm run build && npm start
// (connects through the PG* variables; needs an empty database)
import assert from "node:assert/strict";
import { PrismaPg } from "@prisma/adapter-pg";
import { Prisma, PrismaClient } from "./generated/client.js";
import { KeyConflict, type Result, type UserInput, upsertUsers } from "./upsert.js";

// The adapter takes every timestamptz that it reads to be in UTC.
const prisma = new PrismaClient({ adapter: new PrismaPg({ options: "-c TimeZone=UTC" }) });

function show(results: Result[]): void {
  for (const { action, row, error } of results) console.log(action, row?.email ?? error?.code);
}

const ann: UserInput = {
  email: "ann@example.com",
  name: "Ann",
  avatar: Buffer.from([0x00, 0xff, 0x5c]),
  credits: 9007199254740993n,
  balance: new Prisma.Decimal("12345678901234567890.0123456789"),
  seenAt: "2026-03-01 09:00:00.123456+09",
  // Midnight in UTC, as everywhere in Prisma. East of UTC, new Date(1990, 0, 1) is December 31.
  born: new Date("1990-01-01"),
  plan: "pro",
  tags: ["a,b", 'say "hi"', "NULL"],
  prefs: { theme: "dark", sizes: [1, 2] },
};
show(await upsertUsers(prisma, ann));

// Ann gains an id and loses her name. Her other fields are absent, and so they stay.
const batch = [
  { email: "ann@example.com", ssoId: "sso-1", name: null },
  { email: "bob@example.com", ssoId: "sso-2", name: "Bob" },
];
show(await upsertUsers(prisma, batch));

const gift = { email: "ann@example.com", credits: 2n };
show(await upsertUsers(prisma, gift, { columns: { credits: "add" } }));
const [{ row }] = await upsertUsers(prisma, gift, { columns: { credits: "add" } });
assert.deepEqual(row, await prisma.user.findUnique({ where: { email: "ann@example.com" } }));

const mixedUp = { email: "ann@example.com", ssoId: "sso-2" };
show(await upsertUsers(prisma, mixedUp, { max_rejects: 1 }));
try {
  await upsertUsers(prisma, mixedUp);
} catch (error) {
  if (!(error instanceof KeyConflict)) throw error;
  console.log("KeyConflict:", error.message);
}

await prisma.$disconnect();
