// This only has to compile. Each misspelling must be an error.
import * as plain from "article-upsert";
import * as drizzle from "article-upsert/drizzle";
import * as prisma from "article-upsert/prisma";
import type { NodePgDatabase } from "drizzle-orm/node-postgres";
import type pg from "pg";
import { lines, orders, orderTags, users } from "./drizzle-schema.js";
import type { PrismaClient } from "./generated/client.js";

export async function withDrizzle(db: NodePgDatabase) {
  const { upsert, syncTable } = drizzle;
  const [one] = await upsert(db, users, [{ email: "a", op: "d" }], {
    keys: ["sso", ["email", "nick"]],
    delete_when: { op: "d" },
    columns: { credits: "add", "*": "fill" },
    returning: ["credits"],
  });
  one.new?.credits satisfies bigint | undefined;
  // @ts-expect-error: it is not returned
  one.new?.email;
  // @ts-expect-error: a key
  await upsert(db, users, [], { keys: ["emial"] });
  // @ts-expect-error: an option
  await upsert(db, users, [], { keys: "email", max_reject: 1 });
  // @ts-expect-error: an option of upsert alone
  await syncTable(db, users, [], { keys: "email", delete_when: "op" });
  // @ts-expect-error: a field in an option
  await upsert(db, users, [], { keys: "email", columns: { name: "fill", credit: "add" } });
  // @ts-expect-error: a rule
  await upsert(db, users, [], { keys: "email", columns: { credits: "sum" } });
  // @ts-expect-error: a field
  await upsert(db, users, [{ email: "a", nmae: "Ann" }], { keys: "email" });
  // @ts-expect-error: a value
  await upsert(db, users, { email: 1 }, { keys: "email" });
  await upsert(db, users, { email: "a", extra: 1 }, { keys: "email", unknown_fields: "ignore" });
  await upsert(db, users, { data: { at: 1 } }, { keys: "*", rename: { "data.at": "seen" } });

  const related = {
    keys: "number",
    lookup: { customerId: { by: { email: "customer" } } },
    children: {
      lines: { table: lines, keys: [["orderId", "sku"]] },
      tags: { table: orderTags, keys: "orderId,tagId", as: "tag" },
    },
  } as const;
  await upsert(db, orders, { customer: "ann", lines: [{ sku: "A" }], tags: ["gift"] }, related);
  // @ts-expect-error: a child's field
  await upsert(db, orders, { lines: [{ sku: "A", qyt: 1 }] }, related);
  // @ts-expect-error: a child's key
  await upsert(db, orders, [], { keys: "id", children: { l: { table: lines, keys: "skew" } } });
}

export async function withPrisma(client: PrismaClient) {
  const { upsert } = prisma;
  const [one] = await upsert(client, client.member, { balance: "1.5" }, { keys: ["sso", "nick"] });
  one.new?.born satisfies Date | null | undefined;
  // @ts-expect-error: a key
  await upsert(client, client.member, [], { keys: ["emial"] });
  // @ts-expect-error: an option
  await upsert(client, client.member, [], { keys: "email", max_reject: 1 });
  // @ts-expect-error: a field
  await upsert(client, client.member, { email: "a", nmae: "Ann" }, { keys: "email" });
  await upsert(
    client,
    client.order,
    { lines: [{ sku: "A" }] },
    {
      keys: "number",
      children: { lines: { table: client.line, keys: [["orderId", "sku"]] } },
    },
  );
}

export async function withADriver(pool: pg.Pool) {
  const [one] = await plain.upsert<{ id: number }>(pool, "users", [], { keys: "id" });
  one.new?.id satisfies number | undefined;
  // @ts-expect-error: a key
  await plain.upsert<{ id: number }>(pool, "users", [], { keys: "di" });
  // @ts-expect-error: an option
  await plain.syncTable(pool, "users", [], { keys: "id", dryRun: true });
}
