#include "sync/turns.h"

namespace article_upsert {
namespace {

// The SQL functions for advisory locks cannot reach this space, and batches have two others.
constexpr uint16 turn_space = 0x5503;

// A transaction may sync any number of scopes, so these share a fixed number of locks.
constexpr int slot_count = 256;
constexpr int whole_table = slot_count;

using Slots = BitSet<slot_count>;

// The same for the same columns and values, whether "scope" or "within" names them.
int slot_of(const SyncState& sync, const Key& key, const ColumnSet& columns, Row parts) {
    uint32 hash = 0;
    for (int number = key.first_part; const KeyPart& part : key.parts) {
        if (columns.has(part.column))
            hash = hash_combine(hash_combine(hash, part.column),
                                sync.functions.hash_part(parts[number], number));
        number++;
    }
    return static_cast<int>(murmurhash32(hash) % slot_count);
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

void acquire(const Table& table, int slot, LOCKMODE mode) {
    LOCKTAG tag;
    SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, table.oid, slot, turn_space);
    LockAcquire(&tag, mode, false, false);
}

} // namespace

void wait_for_turn(SyncState& sync, Feed& feed) {
    Slots slots = needed_slots(sync, feed);
    bool is_partial = sync.keys.scope != no_key || sync.keys.within != no_key;
    if (!is_partial || slots.size() > max_locks_per_xact)
        return acquire(sync.table, whole_table, ExclusiveLock);

    acquire(sync.table, whole_table, ShareLock);
    for (int slot : slots)
        acquire(sync.table, slot, ExclusiveLock);
}

} // namespace article_upsert
