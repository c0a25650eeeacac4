// The two servers of the tests: the one that the PG* variables name, and PGlite.
import { after } from "node:test";
import { PGlite } from "@electric-sql/pglite";
import { install } from "article-upsert";
import pg from "pg";

export const IS_PORTABLE = process.env.ARTICLE_UPSERT_EDITION === "portable";

export function observer() {
  const pool = new pg.Pool({ max: 1 });
  after(() => pool.end());
  return async (text: string) =>
    [await pool.query({ text, rowMode: "array" })].flat().at(-1)?.rows ?? [];
}

/** PGlite loads no library, so it is tested along with the plain-SQL edition. */
export async function pglite() {
  if (!IS_PORTABLE) return undefined;
  const db = await PGlite.create();
  after(() => db.close());
  await install(db);
  await db.exec("SET timezone = 'Asia/Tokyo'");
  const stored = async (text: string) =>
    (await db.exec(text, { rowMode: "array" })).at(-1)?.rows as unknown[][];
  return { db, stored };
}
