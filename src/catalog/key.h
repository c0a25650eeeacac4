// Keys, from an index or from bare columns.
#pragma once

#include "catalog/table.h"

namespace article_upsert {

// The keys of a call are known by their position in its list.
using KeySet = BitSet<64>;
using PartSet = BitSet<1024>;

// The keys of a call, and what choosing them showed.
struct KeyChoice {
    Vector<Key> keys;
    int part_count = 0;
    int routing_part =
        0; // a part of the last key that is the table's routing column, if it has one
    bool updates_primary_key = false;
    // A key that no index protects takes the table lock, instead of asking for the setting.
    bool locks_table_itself = false;
    // Columns of a wider index that only row-level security can match.
    ColumnSet left_to_row_security;

    void add(const Table& table, const Key& key);
};

template <typename Visit>
void for_each_index(Relation relation, Visit visit) {
    ListCell* cell = nullptr;
    List* indexes = RelationGetIndexList(relation);
    foreach (cell, indexes) {
        Relation index = index_open(lfirst_oid(cell), AccessShareLock);
        visit(index);
        index_close(index, AccessShareLock);
    }
}

// Nothing for a unique index that cannot find a row by equality.
std::optional<Key> key_of_index(const Table& table, Relation index);

// A key with no index behind it, compared as its columns' types are.
Key key_of_columns(const Table& table, const ColumnSet& columns);

// A key of the parts that read none of the left-out sources, which no longer finds one row.
Key key_without(const Table& table, const Key& key, const ColumnSet& left_out);

// The unique indexes whose key reads exactly these columns. Immediate ones hide deferrable ones.
Vector<Key> indexes_on(const Table& table, const ColumnSet& columns);

} // namespace article_upsert
