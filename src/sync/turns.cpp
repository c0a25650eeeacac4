#include "sync/turns.h"

namespace article_upsert {
namespace {

// The SQL functions for advisory locks cannot reach this space, and batches have two others.
constexpr uint16 turn_space = 0x5503;

// A transaction may sync any number of scopes, so these share a fixed number of locks.
constexpr int slot_count = 256;
constexpr int whole_table = slot_count;

using Slots = BitSet<slot_count>;

// The slot is the same for the same columns and values, whether "scope" or "within" names them. A
// partition may have its columns in another order, so neither their numbers nor their order count.
int slot_of(const SyncState& sync, const Key& key, const ColumnSet& columns, Row parts) {
    uint32 hash = 0;
    for (int number = key.first_part; const KeyPart& part : key.parts) {
        if (columns.has(part.column)) {
            const char* name = sync.table.column_name(part.column);
            hash += murmurhash32(hash_combine(string_hash(name, NAMEDATALEN),
                                              sync.functions.hash_part(parts[number], number)));
        }
        number++;
    }
    return static_cast<int>(hash % slot_count);
}

Slots needed_slots(SyncState& sync, Feed& feed) {
    const SyncKeys& keys = sync.keys;
    Slots slots;
    if (keys.scope != no_key) {
        Row parts = sync.make_parts();
        sync.entry_of(keys.scope, sync.scope.values().row, parts);
        slots.add(slot_of(sync, sync.key(keys.scope), keys.scope_columns, parts));
    }
    if (keys.within != no_key)
        feed.for_each_within([&](Row parts) {
            slots.add(slot_of(sync, sync.key(keys.within), keys.within_columns, parts));
        });
    return slots;
}

void acquire(Oid table, int slot, LOCKMODE mode) {
    LOCKTAG tag;
    SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, table, slot, turn_space);
    LockAcquire(&tag, mode, false, false);
}

bool may_write(Oid table) {
    Oid role = GetUserId();
    return pg_class_aclcheck(table, role, ACL_INSERT | ACL_UPDATE | ACL_DELETE) == ACLCHECK_OK ||
           pg_attribute_aclcheck_all(table, role, ACL_INSERT | ACL_UPDATE, ACLMASK_ANY) ==
               ACLCHECK_OK;
}

} // namespace

bool wait_for_turn(SyncState& sync, Feed& feed) {
    // A role that can only read leaves no mixture, and must not be able to hold others up.
    Oid table = sync.table.oid;
    if (!may_write(table))
        return false;

    Slots slots = needed_slots(sync, feed);
    bool is_whole = (sync.keys.scope == no_key && sync.keys.within == no_key) ||
                    slots.size() > max_locks_per_xact;

    // The rows of a partition are also those of the tables above it. These modes conflict with a
    // sync of such a table as they would here, but never with that of another partition.
    List* ancestors = get_rel_relispartition(table) ? get_partition_ancestors(table) : NIL;
    for (int level = list_length(ancestors); level-- > 0;)
        acquire(list_nth_oid(ancestors, level), whole_table,
                is_whole ? RowExclusiveLock : RowShareLock);

    acquire(table, whole_table, is_whole ? ExclusiveLock : ShareLock);
    if (!is_whole)
        for (int slot : slots)
            acquire(ancestors != NIL ? llast_oid(ancestors) : table, slot, ExclusiveLock);
    return true;
}

} // namespace article_upsert
