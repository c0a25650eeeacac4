// Usage: migrate.js pg|postgres|drizzle|prisma. Installs through that library.
import { PrismaPg } from "@prisma/adapter-pg";
import { install } from "article-upsert";
import { install as withDrizzle } from "article-upsert/drizzle";
import { install as withPrisma } from "article-upsert/prisma";
import { drizzle } from "drizzle-orm/node-postgres";
import pg from "pg";
import postgres from "postgres";
import { PrismaClient } from "./generated/client.js";

const ways: Record<string, () => Promise<void>> = {
  pg: () => install(new pg.Pool()),
  postgres: () => install(postgres()),
  drizzle: () => withDrizzle(drizzle(new pg.Pool())),
  prisma: () => withPrisma(new PrismaClient({ adapter: new PrismaPg({}) })),
};
await ways[process.argv[2]]();
process.exit();
