import * as pg from "drizzle-orm/pg-core";

const bytea = pg.customType<{ data: Buffer }>({ dataType: () => "bytea" });

export const plan = pg.pgEnum("plan", ["free", "pro"]);

export const users = pg.pgTable("users", {
  id: pg.bigserial("id", { mode: "bigint" }).primaryKey(),
  ssoId: pg.text("sso_id").unique(),
  email: pg.text("email").unique(),
  name: pg.text("name"),
  avatar: bytea("avatar"),
  credits: pg.bigint("credits", { mode: "bigint" }).notNull().default(0n),
  balance: pg.numeric("balance", { precision: 30, scale: 10 }),
  // Strings, because a Date has no microseconds, and its day depends on the time zone.
  seenAt: pg.timestamp("seen_at", { withTimezone: true, mode: "string" }),
  born: pg.date("born", { mode: "string" }),
  plan: plan("plan").notNull().default("free"),
  tags: pg.text("tags").array().notNull().default([]),
  prefs: pg.jsonb("prefs").$type<{ theme?: string; sizes?: number[] }>(),
});
