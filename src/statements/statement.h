// The statements that the engine runs: what it asks for, and what goes in and comes out.
#pragma once

#include "catalog/key.h"

namespace article_upsert {

// sql_text.cpp shows the SQL of each.
enum class Command : uint8 {
    exists,               // whether any row matches any of the keys
    look_up,              // the rows that match any of the keys
    look_up_by_first_key, // sets only: the rows that match the first key, and if the others too
    scan,                 // every row that matches the key, or with no key every row
    lock_skip_locked,     // locks the row that matches all keys, unless that means waiting
    lock_no_key_update,   // the same, but waits
    lock_for_update,      // the same, with the stronger lock that changing a key needs
    insert,               // this and all that follow write
    insert_do_nothing,    // ON CONFLICT DO NOTHING
    update,
    delete_row,
};

inline bool is_write(Command command) {
    return command >= Command::insert;
}

// A kind holds all that the text of a statement depends on, besides the table and its keys.
struct StatementKind {
    Command command;
    bool for_set = false; // takes many rows of input at once
    KeySet keys = {};
    PartSet null_parts = {}; // these parts of the keys are matched with IS NULL
    ColumnSet written = {};
    ColumnSet defaulted = {}; // some rows leave these written columns to their default
    ColumnSet read = {};
    bool at_ctid = false;      // a lock looks for its row at a given ctid only
    bool returns_ctid = false; // a write returns the ctid of the new row version
    size_t listed_rows = 0;    // counts the rows of a set that goes to another node as VALUES
    bool in_arrays = false;    // it goes there as an array for each input instead; see remote.h
    bool is_routed_by_list = false; // its rows differ in the routing column, within one shard

    bool operator==(const StatementKind&) const = default;
};

// One version of one row. On this server its ctid is not reused while the calling query lasts.
struct RowVersion {
    Oid tableoid = InvalidOid;
    ItemPointerData ctid = {};
    TransactionId xmin = InvalidTransactionId; // read for sets, scans and remote rows only

    uint64 ctid_number() const {
        return uint64{ItemPointerGetBlockNumberNoCheck(&ctid)} << 16 |
               ItemPointerGetOffsetNumberNoCheck(&ctid);
    }

    bool operator==(const RowVersion& other) const {
        return tableoid == other.tableoid && ctid_number() == other.ctid_number() &&
               xmin == other.xmin;
    }
};

// What a statement is given for one row. Its parameters point into what this points to.
struct Operands {
    Row columns = {};
    Row key_parts = {};
    const RowVersion* version = nullptr;
    const ColumnSet* written = nullptr; // needed if the statement has defaulted columns
    Datum routing_values = 0;           // an array of those in the set, if it is routed by a list
};

// A row that a statement returned.
struct Fetched {
    int position = 0; // says which input of a set it answers
    KeySet keys;      // a lookup has shown that it matches these
    RowVersion version;
    Row columns;
};

// One parameter or result column.
struct Field {
    enum class Role : uint8 {
        position,
        key_number,
        matches_all_keys,
        tableoid,
        ctid,
        xmin,
        column,
        is_written,
        key_part,
    };

    Role role;
    int index; // says which column or key part
    SqlType type;
};

struct Statement {
    const Table* table;
    std::span<const Key> keys;
    StatementKind kind;
    Vector<Field> inputs = {};
    Vector<Field> outputs = {};

    // Counts the parameters that hold the rows of a remote set.
    size_t row_parameters() const {
        return (kind.in_arrays ? 2 : kind.listed_rows) * inputs.size();
    }
};

// Every statement calls the table by this name. The planner's hooks tell by it which relation to
// steer, and a policy that uses the same name only gets another plan.
inline constexpr const char* target_alias = "upsert_target";

// A set statement reads its inputs as columns p1, p2 and so on: from a relation of this name, or if
// it is remote from a list of parameters, row after row, or from arrays. The parameters of the
// arrays follow those of the first row, and that of a list of routing values comes last.
inline constexpr const char* set_relation_name = "incoming";

inline char* set_column_name(size_t input) {
    return psprintf("p%zu", input + 1);
}

} // namespace article_upsert
