#include "batch/batch_locks.h"

namespace article_upsert {
namespace {

// Advisory locks, in two spaces that the SQL functions (1 and 2) cannot reach.
constexpr uint16 table_space = 0x5501;
constexpr uint16 key_space = 0x5502;

} // namespace

void BatchLocks::acquire(uint16 space, uint32 value, LOCKMODE mode, bool wait) {
    LOCKTAG tag;
    SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, table_, value, space);
    if (LockAcquire(&tag, mode, false, !wait) != LOCKACQUIRE_NOT_AVAIL)
        held_.push_back({tag, mode});
}

void BatchLocks::enter(bool alone) {
    held_.clear();
    acquire(table_space, 0, alone ? ExclusiveLock : ShareLock, alone || !has_written_);
}

void BatchLocks::queue_by_keys(const KeyFunctions& functions, std::span<const BatchRow> rows) {
    if (has_written_ || !functions.hashes_all_parts())
        return;

    Vector<uint32> values;
    for (const BatchRow& row : rows) {
        for (int key : row.keyed.search.used)
            values.push_back(static_cast<uint32>(functions.hash(row.keyed.search, key)));
        // The lock table has room for this many locks of every backend.
        if (std::ssize(values) > max_locks_per_xact)
            return;
    }

    std::sort(values.begin(), values.end());
    for (uint32 value : values)
        acquire(key_space, value, ExclusiveLock, true);
}

void BatchLocks::release() {
    for (const Held& held : held_)
        LockRelease(&held.tag, held.mode, false);
}

} // namespace article_upsert
