import assert from "node:assert/strict";
import { after, test } from "node:test";
import { PrismaPg } from "@prisma/adapter-pg";
import { syncTable, upsert } from "article-upsert/prisma";
import { contract, keys, type Loose, ormContract, rolledBack, type Subject } from "./contract.js";
import { Prisma, PrismaClient } from "./generated/client.js";
import { IS_PORTABLE, observer } from "./servers.js";

function connect(schema: string) {
  const adapter = new PrismaPg({}, { schema });
  const client = new PrismaClient({ adapter, omit: { user: { password: true } } });
  after(() => client.$disconnect());
  return client;
}

const prisma = connect("app");
const stored = observer();
const subject: Subject = {
  upsert: (...call) => upsert(prisma, ...call),
  sync: (...call) => syncTable(prisma, ...call),
  upsertAndRollBack: (...call) =>
    rolledBack(
      (body) => prisma.$transaction(body),
      (tx) => upsert(tx, ...call),
    ),
  stored,
  tables: {
    users: prisma.member,
    customers: prisma.customer,
    orders: prisma.order,
    lines: prisma.line,
    tags: prisma.tag,
    orderTags: prisma.orderTag,
  },
  professional: "pro",
  loadsMany: !IS_PORTABLE,
};
contract(subject);
ormContract(subject, prisma.note);

test("a result is what a query gives", async () => {
  const row = {
    email: "a",
    balance: new Prisma.Decimal("1e-10"),
    wall: "2026-01-01T09:00:00.123456+09:00",
    born: new Date(0),
    days: [new Date(0)],
    blobs: [new Uint8Array(1)],
    plan: "pro" as const,
    prefs: "text",
    ratio: Number.NaN,
  };
  const [result] = await upsert(prisma, prisma.member, row, { keys });
  assert.deepEqual([result.new], await prisma.member.findMany());
  assert.deepEqual(await stored("SELECT wall::text, balance::text FROM app.users"), [
    ["2026-01-01 00:00:00.123456", "0.0000000001"],
  ]);
});

test("a day that its month lacks does not become one of the next", async () => {
  const row = { email: "a", wall: "2026-02-30T09:00:00+09:00" };
  await assert.rejects(upsert(prisma, prisma.member, row, { keys }), /out of range/);
});

test("a table named User, with every default that the client makes", async () => {
  await stored(`CREATE TABLE app."User" (
    id text PRIMARY KEY, login text UNIQUE, motto text DEFAULT 'stored', password text, second text,
    sortable text, short text, created timestamp(3) DEFAULT now(), opens time, plans app.plan[])`);
  const opens = new Date("1970-01-01T08:30Z");
  const row = { login: "ann", password: "secret", opens, plans: ["pro" as const] };
  const [{ new: ann }] = await upsert(prisma, prisma.user, row, { keys: "login" });
  assert.deepEqual([ann], await prisma.user.findMany());
  assert.deepEqual([ann?.motto, ann?.opens, ann?.plans], ["stored", opens, ["pro"]]);
  assert.match(
    `${ann?.id} ${ann?.second} ${ann?.sortable} ${ann?.short}`,
    /^c[\da-z]{24} [a-z][\da-z]{23} 01[\dA-Z]{24} [\w-]{8}$/,
  );
  assert.ok(Math.abs(Number(ann?.created) - Date.now()) < 300_000);
});

test("the adapter's schema chooses the table, also for an extended client", async () => {
  const tenant = connect("tenant").$extends({});
  await upsert(tenant, tenant.member, { email: "a" }, { keys });
  assert.deepEqual(await stored("SELECT email FROM tenant.users"), [["a"]]);
});

test("DbNull clears, and Prisma's other special values are refused", async () => {
  const save = (table: Loose, row: Loose) => subject.upsert(table, row, { keys: "id" });
  await save(prisma.member, { id: 1, prefs: {} });
  await save(prisma.member, { id: 1, prefs: Prisma.DbNull });
  assert.deepEqual(await stored("SELECT prefs IS NULL FROM app.users"), [[true]]);
  await assert.rejects(save(prisma.member, { prefs: Prisma.JsonNull }), /cannot be sent/);
  await assert.rejects(save(prisma.member, { name: { set: "Ann" } }), /cannot be sent/);
  await assert.rejects(save(prisma.order, { customer: { connect: { id: 1 } } }), /is a relation/);
});
