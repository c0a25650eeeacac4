import { randomUUID } from "node:crypto";
import { sql } from "drizzle-orm";
import * as pg from "drizzle-orm/pg-core";

const app = pg.pgSchema("app");
const bytea = pg.customType<{ data: Uint8Array }>({ dataType: () => "bytea" });
const reverse = (text: string) => [...text].reverse().join("");
/** Stands for a type that encrypts. */
const reversed = pg.customType<{ data: string; driverData: string }>({
  dataType: () => "text",
  toDriver: reverse,
  fromDriver: reverse,
});

export const users = app.table("users", {
  id: pg.bigint({ mode: "bigint" }).primaryKey().generatedByDefaultAsIdentity(),
  sso: pg.text().unique(),
  email: pg.text().unique(),
  name: pg.text(),
  nick: reversed("Nick Name").unique(),
  action: pg.text(),
  avatar: bytea(),
  credits: pg.bigint({ mode: "bigint" }).notNull().default(0n),
  balance: pg.numeric({ precision: 30, scale: 10 }),
  ratio: pg.doublePrecision(),
  seen: pg.timestamp({ withTimezone: true, mode: "string" }),
  wall: pg.timestamp(),
  born: pg.date({ mode: "date" }),
  plan: app.enum("plan", ["free", "professional"])(),
  tags: pg.text().array(),
  prefs: pg.jsonb(),
  days: pg.date({ mode: "date" }).array(),
  blobs: bytea().array(),
});

export const notes = app.table("notes", {
  id: pg.uuid().primaryKey().$defaultFn(randomUUID),
  slug: pg.text().unique(),
  title: pg.text().notNull(),
  color: pg.text().$defaultFn(() => "red"),
  updated: pg
    .timestamp({ withTimezone: true })
    .notNull()
    .$onUpdate(() => sql`now()`),
});

export const customers = app.table("customers", { id: pg.serial(), email: reversed("Mail") });
export const orders = app.table("orders", {
  id: pg.serial(),
  number: pg.text(),
  customerId: pg.integer("Customer").references(() => customers.id),
});
export const lines = app.table("lines", {
  orderId: pg.integer("Order"),
  sku: pg.text(),
  qty: pg.integer("Qty"),
  due: pg.date({ mode: "date" }),
});
export const tags = app.table("tags", { id: pg.serial(), name: pg.text("Label") });
export const orderTags = app.table("order_tags", {
  orderId: pg.integer("Order"),
  tagId: pg.integer("Tag").references(() => tags.id),
  place: pg.integer(),
});
