// What the engine knows about a table. Nothing here depends on who is calling.
#pragma once

#include "pg/bit_set.h"
#include "pg/row.h"

namespace article_upsert {

// Columns are known by their attribute number less one.
using ColumnSet = BitSet<MaxHeapAttributeNumber>;
inline constexpr int no_column = -1;
inline constexpr int no_key = -1;

struct SqlType {
    Oid type;
    int32 typmod;

    // Returns the type under any domains.
    static SqlType base_of(Oid type, int32 typmod = -1) {
        Oid base = getBaseTypeAndTypmod(type, &typmod);
        return {base, typmod};
    }
};

struct Column {
    std::string_view name; // ends in a zero byte; empty if dropped
    Oid type;
    int32 typmod;
    Oid collation;
    SqlType base;
    Storage storage;
    bool not_null;
    Expr* default_value; // NULL if none; for a generated column, what it is computed from
};

// One value of a key: a column, or an expression over columns.
struct KeyPart {
    Expr* expression;
    int column; // no_column for an expression
    SqlType base;
    Storage storage;
    Oid operator_family; // of a B-tree
    Oid operand_type;
    Oid equality;
    Oid collation;

    bool takes_any_type() const {
        return IsPolymorphicType(operand_type) || operand_type == RECORDOID;
    }
};

// One of the conditions that AND joins in the predicate of a partial index.
struct Condition {
    Expr* expression;
    ColumnSet sources;
};

// A way to find a row, usually a unique index. A column's "sources" are the column itself or, if
// it is generated, those that it is computed from.
struct Key {
    Oid index = InvalidOid;
    const char* name = nullptr; // of the index
    std::span<KeyPart> parts;
    int first_part = 0;       // the parts of all keys of a call are numbered in one sequence
    int narrowed_by = no_key; // another key of the call, which a row must match too
    std::span<Condition> predicate;
    ColumnSet columns; // those that the parts read
    ColumnSet sources; // the sources of those columns
    ColumnSet reach;   // every column whose change can alter the row's entry in the index
    bool nulls_not_distinct = false;
    bool is_plain = false; // it has no predicate, and its parts are columns that are not generated
    bool is_primary = false;
    bool finds_one_row = false; // at most one committed row matches
    bool stops_races = false;   // of two transactions that insert one value, the second waits

    int end_part() const { return first_part + static_cast<int>(parts.size()); }
};

// A constraint WITHOUT OVERLAPS. It is no key, as it also stops rows whose values are not equal.
struct TemporalKey {
    const char* name;
    ColumnSet columns;
};

// A foreign key from the table to itself. The two keys have corresponding parts of the same types.
struct SelfReference {
    Key referenced;
    Key referring;
    // Only with NO ACTION can another row take a parent's place, and with it the children.
    bool has_delete_action;
    bool has_update_action;
};

// What the engine may count on. A table on this server can do all of it; see citus.h.
struct Abilities {
    bool address_by_ctid = true;     // a ctid finds the same row in a later statement
    bool share_snapshots = true;     // several statements can see one state of the table
    bool name_violated_index = true; // a unique violation says which index it was
    bool use_generic_plans = true;
    bool read_tuplestores = true; // a statement can join it to rows in this backend's memory
    bool execute_locally = true;  // its statements, and so its triggers, run in this backend
};

class PartitionTree;

struct Table {
    Oid oid = InvalidOid;
    const char* name = nullptr;
    TupleDesc row_type = nullptr;
    std::span<Column> columns;
    std::span<int> by_name; // the live columns, sorted for find_column

    ColumnSet live; // not dropped
    ColumnSet generated;
    ColumnSet generated_by_partition; // the value depends on which partition or shard has the row
    ColumnSet always_identity;
    ColumnSet with_default;
    ColumnSet with_volatile_default;
    ColumnSet with_querying_default; // the default is STABLE, and may read this very table
    ColumnSet primary_key;
    ColumnSet referable;  // changing one takes the FOR UPDATE lock
    ColumnSet referenced; // a foreign key refers to them
    ColumnSet referring;  // they are part of a foreign key of the table itself
    ColumnSet cascading;  // changing one writes to other tables, on another server
    ColumnSet update_of;  // changing one fires a trigger that is declared UPDATE OF it

    Vector<Key> unique_indexes; // the valid ones
    Vector<TemporalKey> temporal_keys;
    // Each B-tree or hash index on all rows has its columns here, up to its first expression.
    Vector<std::span<const int>> index_columns;
    Vector<SelfReference> self_references;
    List* unique_index_oids = NIL; // includes the invalid ones
    ColumnSet unique_reach;        // joins the reach of all unique indexes, valid or not
    ColumnSet unusable_reach;      // joins that of those that are not in unique_indexes

    PartitionTree* partitions = nullptr; // NULL unless it is partitioned
    bool is_partitioned = false;
    bool has_before_trigger = false; // counts any level, for an insert or an update
    bool has_before_insert_row_trigger = false;
    bool has_before_update_row_trigger = false;
    bool has_before_delete_row_trigger = false;
    bool has_deferrable_index = false;
    // A row may be stored with other values than a statement gave it.
    bool rewrites_rows = false;
    // Converting an input, or completing it with defaults, may run a user's query.
    bool input_may_run_queries = false;

    // Writing rows together could succeed where writing them in turn fails, or give other rows,
    // in a way that call/query_watch.h would not see.
    bool is_order_sensitive = false;
    bool has_order_sensitive_policy = false;
    bool has_order_sensitive_deletes = false;

    // A trigger or cascade may write to the table without call/query_watch.h seeing it.
    bool has_unwatched_writers = false;

    Abilities can;
    // Citus calls this the distribution column. A statement must name its values in it, which must
    // all lead to one shard, and cannot change it.
    int routing_column = no_column;
    Oid shard_function = InvalidOid; // gives the shard of such a value, if that can be known

    size_t width() const { return columns.size(); }
    const char* column_name(int column) const { return columns[column].name.data(); }

    // Returns the primary key if it is a single column, and else no_column.
    int id_column() const { return primary_key.size() == 1 ? primary_key.first() : no_column; }

    ColumnSet sources_of(const ColumnSet& read) const;
};

void require_table(Relation relation);

// Refuses a table that cannot be a target. The result is in the current memory context.
const Table* describe_table(Relation relation);

ColumnSet columns_read_by(Expr* expression);

} // namespace article_upsert
