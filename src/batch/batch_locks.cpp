#include "batch/batch_locks.h"

#include "pg/deadlocks.h"

namespace article_upsert {
namespace {

// Advisory locks, in two spaces that the SQL functions (1 and 2) cannot reach.
constexpr uint16 table_space = 0x5501;
constexpr uint16 key_space = 0x5502;

// Batches that go row by row meet their rows in input order. If two of them overlap they nearly
// always deadlock, and each time that costs a deadlock_timeout. So after a deadlock they take turns
// for this many times as long. Four clients with 100 such batches of 120 rows then meet 3
// deadlocks, and otherwise 46.
constexpr int64 timeouts_of_taking_turns = 30;

bool deadlocked_lately(const RequestHistory& history) {
    return history.last_deadlock != 0 &&
           GetCurrentTimestamp() <
               TimestampTzPlusMilliseconds(history.last_deadlock,
                                           timeouts_of_taking_turns * DeadlockTimeout);
}

} // namespace

BatchLocks::BatchLocks(Call& call, bool may_hold_rows, bool goes_row_by_row)
    : call_(call), had_written_(transaction_has_written()), may_queue_(!may_hold_rows),
      is_alone_(goes_row_by_row && !had_written_ && call.options.lock_unchanged &&
                deadlocked_lately(call.history)) {}

void BatchLocks::acquire(uint16 space, uint32 value, LOCKMODE mode, bool wait) {
    LOCKTAG tag;
    SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, call_.table.oid, value, space);
    is_waiting_ = true;
    if (LockAcquire(&tag, mode, false, !wait) != LOCKACQUIRE_NOT_AVAIL)
        held_.push_back({tag, mode});
    is_waiting_ = false;
}

void BatchLocks::enter() {
    held_.clear();
    acquire(table_space, 0, is_alone_ ? ExclusiveLock : ShareLock, is_alone_ || may_queue_);
}

void BatchLocks::queue_by_keys(const KeyFunctions& functions, std::span<const BatchRow> rows) {
    if (!may_queue_ || !call_.options.lock_unchanged || !functions.hashes_all_parts())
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

void BatchLocks::note_deadlock() {
    call_.history.last_deadlock = GetCurrentTimestamp();
    // The batch that we queued behind is waiting for a row that we hold in another table.
    if (std::exchange(is_waiting_, false) && had_written_ && !is_alone_)
        may_queue_ = false;
    else
        is_alone_ = true;
}

} // namespace article_upsert
