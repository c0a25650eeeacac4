// Keys, from an index or from bare columns.
#pragma once

#include "catalog/table.h"

namespace article_upsert {

// The keys of a call are known by their position in its list.
using KeySet = BitSet<64>;
using PartSet = BitSet<1024>;

// The keys of a call.
struct KeyChoice {
    Vector<Key> keys;
    int part_count = 0;
    // If the table has a routing column, this part of the last key is that column.
    int routing_part = 0;
    bool updates_primary_key = false;
    // If a key has no unique index, the call locks the table whatever article_upsert.locking says.
    bool locks_table_itself = false;
    // A unique index reads these columns, such as a tenant's id, and the call has no value for
    // them. A policy must hide the rows with other values, or the call cannot tell which row is
    // meant.
    ColumnSet left_to_row_security;

    bool has_room_for(const Key& key) const {
        return keys.size() < KeySet::limit && part_count + key.parts.size() <= PartSet::limit;
    }

    // Returns the key's position. One that is there already is not added again.
    int add(const Table& table, const Key& key);

    // Adds a key that is never searched alone, and so need not say which shard has the row.
    void append(const Key& key);
};

// Returns all the keys that a search by these compares: see Key::narrowed_by.
inline KeySet compared_keys(std::span<const Key> all, KeySet searched) {
    KeySet compared = searched;
    for (int number : searched)
        if (all[number].narrowed_by != no_key)
            compared.add(all[number].narrowed_by);
    return compared;
}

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

// Returns nothing for a unique index that cannot find a row by equality.
std::optional<Key> key_of_index(const Table& table, Relation index);

// Makes a key with no index behind it, which compares values as their types do.
Key key_of_columns(const Table& table, const ColumnSet& columns);

// Returns nothing if the types of the foreign key's columns cannot be brought to agree.
std::optional<SelfReference> describe_self_reference(const Table& table,
                                                     const ForeignKeyCacheInfo& foreign_key);

// Returns the key without the parts that read any of these columns. It may match several rows.
Key key_without(const Table& table, const Key& key, const ColumnSet& left_out);

// Returns the immediate unique indexes on exactly these columns, or else the deferrable ones.
Vector<Key> indexes_on(const Table& table, const ColumnSet& columns);

} // namespace article_upsert
