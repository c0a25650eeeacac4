-- What a call knows. It is read from the catalogs anew for each call. A field whose name ends in
-- _sql holds a piece of a statement, already quoted. A set of columns is an array of their names.
-- An argument called "blank" is an array of the table's row type, and only its type counts.

CREATE TYPE @schema@.upsert__column AS (
  number int,
  name text,
  type oid,
  base oid,          -- the type under any domains
  typmod int,        -- of the base type
  category "char",   -- of the base type
  type_sql text,
  base_sql text,     -- without the typmod
  collate_sql text,
  is_generated boolean,
  is_always_identity boolean,
  rule text,
  is_kept boolean,   -- No update changes it.
  function_sql text, -- the call of a rule of the user's own, with %1$s and %2$s for its arguments
  -- A typed value that JSON cannot hold travels as its text. This restores it from that text, %1$s.
  carried_sql text,
  typed_as oid);     -- the base type of its field in typed data, or 0 if that varies

-- One value of a key: a column, or an expression over columns.
CREATE TYPE @schema@.upsert__key_part AS (
  sql text,
  reads text[],
  is_column boolean,
  cast_sql text,     -- to the type and collation of the index
  equals_sql text,
  less_sql text);

-- One of the conditions that AND joins in the predicate of a partial index.
CREATE TYPE @schema@.upsert__condition AS (sql text, reads text[], sources text[]);

-- A unique index. The "sources" of a generated column are those that it is computed from.
CREATE TYPE @schema@.upsert__key AS (
  index oid,
  columns text[],    -- those that the parts read, in table order
  sources text[],
  reach text[],      -- every column whose change can alter a row's entry
  parts @schema@.upsert__key_part[],
  conditions @schema@.upsert__condition[],
  nulls_match boolean,
  is_primary boolean,
  is_immediate boolean,
  finds_one_row boolean);

-- A call's keys and options, resolved against its table.
CREATE TYPE @schema@.upsert__request AS (
  is_sync boolean,
  path text,                  -- the caller's search_path
  options jsonb,
  relation oid,
  schema text,
  name text,
  table_sql text,             -- names the row type too
  from_sql text,
  is_partitioned boolean,
  may_have_triggers boolean,
  has_row_security boolean,
  columns @schema@.upsert__column[],
  names text[],               -- of the columns, in the same order
  indexes @schema@.upsert__key[],
  primary_key text[],
  unique_reach text[],
  keys @schema@.upsert__key[],
  key_sources text[],
  key_reach text[],
  version text[],
  soft_delete text,
  scope jsonb,
  within text[],
  inserts boolean,
  locks_unchanged boolean,
  is_dry_run boolean,
  max_rejects bigint,
  maps_fields boolean,        -- An input is not simply an object of its columns.
  field_map jsonb,            -- from each known field to its column, or to null if it is dropped
  paths text[],
  drops_unknown boolean,
  has_one_layout boolean,     -- All inputs are objects with the same fields.
  completes_rows boolean,     -- A decision also computes defaults and generated columns.
  relations jsonb,            -- the links of the options "lookup" and "children"
  typed_lists text[],         -- the lists that came as records
  is_child boolean,           -- It is the sync of one parent's list.
  is_probe boolean,           -- It is a dry run that only asks whether anything differs.
  tentative text[]);          -- In a dry run, a NULL here stands for a row that is still to be made.

-- Inputs as objects from columns to values. The member "" marks a delete.
CREATE TYPE @schema@.upsert__inputs AS (
  fields jsonb[],
  sample jsonb,               -- has every member that any of them has
  is_uniform boolean);        -- Each of them has all of those.

-- Where a version of a row is. Every partition has the same tids.
CREATE TYPE @schema@.upsert__place AS (relation oid, tid tid);

-- What is to become of one input, or of a row that a sync misses.
CREATE TYPE @schema@.upsert__step AS (
  ord int,
  action text,
  kind text,                  -- of statement: insert, update, delete, children or NULL
  written text[],
  relation oid,
  tid tid,
  xmin xid,
  -- The match, or else the write, proves that no other row has one of the input's keys.
  is_sure boolean);

-- The pieces of SQL with which one key takes part for an input "i" and a row "t".
CREATE TYPE @schema@.upsert__search AS (
  used_sql text,
  match_sql text,
  holds_sql text,             -- whether the index would hold the input as a new row
  fresh_sql text,             -- whether the table would draw a value for it
  order_sql text);

