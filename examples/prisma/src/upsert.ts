import { Prisma, type User } from "./generated/client.js";

/** The keys of one input match different rows. Trying again does not help. */
export class KeyConflict extends Error {}

/** A Date has no microseconds, so a time may also be given as text. */
export type UserInput = Partial<Omit<User, "seenAt"> & { seenAt: Date | string | null }>;
export type Reject = { code: string; message: string; detail?: string };
export type Result = { action: string; row: User | null; error: Reject | null };

type RawResult = User & Omit<Result, "row">;
type AdapterError = { cause?: { originalCode?: string; detail?: string } };

/** Upserts one user or many. An undefined field keeps its stored value, and null clears it. */
export async function upsertUsers(
  prisma: Pick<Prisma.TransactionClient, "$queryRaw">,
  users: UserInput | UserInput[],
  options: object = {},
): Promise<Result[]> {
  // Raw SQL knows nothing of @map: rename on the way in, and AS on the way out.
  const rename = { ssoId: "sso_id", seenAt: "seen_at" };
  try {
    const results = await prisma.$queryRaw<RawResult[]>`
      SELECT action, error, id, sso_id AS "ssoId", email, name, avatar,
             credits, balance, seen_at AS "seenAt", born, plan, tags, prefs
      FROM upsert(NULL::users, ${JSON.stringify(users, encode)}::jsonb, '{sso_id,email}',
                  ${JSON.stringify({ rename, ...options })}::jsonb),
           LATERAL (SELECT (new).*) AS saved`;
    return results.map(({ action, error, ...row }) => ({
      action,
      error,
      row: row.id === null ? null : row,
    }));
  } catch (error) {
    if (!(error instanceof Prisma.PrismaClientKnownRequestError)) throw error;
    const cause = (error.meta?.driverAdapterError as AdapterError | undefined)?.cause;
    throw cause?.originalCode === "23U01" ? new KeyConflict(cause.detail, { cause: error }) : error;
  }
}

/** JSON.stringify alone would garble bytes and refuse a bigint. */
function encode(this: Record<string, unknown>, field: string, json: unknown): unknown {
  const value = this[field]; // json has already been through a Buffer's toJSON()
  if (value instanceof Uint8Array) return `\\x${Buffer.from(value).toString("hex")}`;
  return typeof value === "bigint" ? String(value) : json;
}
