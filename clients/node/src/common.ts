// What every module of the package exports.

export type { Action, Reject, Result } from "./call.js";
export * from "./errors.js";
export { installSql } from "./install-sql.js";
export type {
  Children,
  Format,
  Key,
  Keys,
  Lookup,
  Rule,
  SyncOptions,
  UpsertOptions,
} from "./options.js";
