// The statements that the engine runs: what it asks for, and what goes in and comes out.
#pragma once

#include "catalog/key.h"

namespace article_upsert {

enum class Verb : uint8 {
    exists,           // as look_up, but with no columns
    look_up,          // the rows that match any key
    look_up_first,    // for a set, those that match the first key, and whether they match all
    lock_if_free,     // the row that matches all keys, unless that means waiting
    lock,             // the same, waiting; for a set, the given row versions
    lock_exclusively, // the same, FOR UPDATE
    insert,
    insert_if_new, // ON CONFLICT DO NOTHING
    update,
};

// All that the text of a statement depends on, besides the table and its keys.
struct StatementKind {
    Verb verb;
    bool for_set = false;
    KeySet keys = {};
    PartSet null_parts = {}; // of those keys, to be matched with IS NULL
    ColumnSet written = {};
    ColumnSet read = {};
    bool by_place = false;  // a single lock is given the place to look, and an update returns it
    size_t listed_rows = 0; // of a remote set

    bool operator==(const StatementKind&) const = default;
};

// One version of one row. On this server its place is not reused while the calling query lasts.
struct RowVersion {
    Oid partition = InvalidOid;
    ItemPointerData place = {};
    TransactionId creator = InvalidTransactionId; // read for sets and remote rows only

    uint64 place_number() const {
        return uint64{ItemPointerGetBlockNumberNoCheck(&place)} << 16 |
               ItemPointerGetOffsetNumberNoCheck(&place);
    }

    bool operator==(const RowVersion& other) const {
        return partition == other.partition && place_number() == other.place_number() &&
               creator == other.creator;
    }
};

// What a statement is given for one row. Its parameters point into what this points to.
struct Operands {
    Row columns = {};
    Row key_parts = {};
    const RowVersion* version = nullptr;
};

// A row that a statement returned.
struct Fetched {
    int position = 0; // in a set, of the operands that led to it
    KeySet keys;      // of a lookup, those that it is known to match
    RowVersion version;
    Row columns;
};

// One parameter or result column.
struct Field {
    enum class Role : uint8 {
        position,
        key_number,
        matches_all_keys,
        partition,
        place,
        creator,
        column,
        key_part,
    };

    Role role;
    int index; // of the column or key part
    SqlType type;
};

struct Statement {
    const Table* table;
    std::span<const Key> keys;
    StatementKind kind;
    Vector<Field> inputs = {};
    Vector<Field> outputs = {};
};

// A set statement reads its inputs as columns p1, p2 and so on: from a relation of this name, or if
// it is remote from a list of parameters, row after row.
inline constexpr const char* set_relation_name = "incoming";

inline char* set_column_name(size_t input) {
    return psprintf("p%zu", input + 1);
}

} // namespace article_upsert
