#include "write/call_locks.h"

#include "pg/deadlocks.h"

namespace article_upsert {
namespace {

// Advisory locks, in two spaces that the SQL functions (1 and 2) cannot reach.
constexpr uint16 table_space = 0x5501;
constexpr uint16 key_space = 0x5502;

// A batch nearly always deadlocks with an overlapping call that meets its rows in another order,
// and each time that costs a deadlock_timeout. So after a deadlock a session's batches are wary for
// this many times as long: they take turns with syncs, and if they go row by row with all batches
// too. Four clients with 100 row-by-row batches then meet 3 deadlocks, and otherwise 46.
constexpr int64 timeouts_of_taking_turns = 30;

struct {
    Oid table = InvalidOid;
    TimestampTz time = 0;
} last_deadlock;

bool deadlocked_lately(Oid table) {
    return last_deadlock.table == table &&
           GetCurrentTimestamp() <
               TimestampTzPlusMilliseconds(last_deadlock.time,
                                           timeouts_of_taking_turns * DeadlockTimeout);
}

} // namespace

CallLocks::CallLocks(const Call& call, bool may_hold_rows, Order order)
    : call_(call), order_(order), had_written_(transaction_has_written()),
      may_queue_(!may_hold_rows),
      is_wary_(call.options.lock_unchanged && deadlocked_lately(call.table.oid)),
      is_alone_(is_wary_ && order == Order::inputs && !had_written_) {}

void CallLocks::acquire(uint16 space, uint32 value, LOCKMODE mode, bool wait) {
    LOCKTAG tag;
    SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, call_.table.oid, value, space);
    is_waiting_ = true;
    if (LockAcquire(&tag, mode, false, !wait) != LOCKACQUIRE_NOT_AVAIL)
        held_.push_back({tag, mode});
    is_waiting_ = false;
}

// The three shared modes conflict only between a sync and a batch that is wary.
void CallLocks::enter() {
    LOCKMODE shared = order_ == Order::sync ? RowExclusiveLock
                      : is_wary_            ? ShareLock
                                            : RowShareLock;
    held_.clear();
    acquire(table_space, 0, is_alone_ ? ExclusiveLock : shared, is_alone_ || may_queue_);
}

void CallLocks::queue_by_keys(std::span<uint32> hashes) {
    if (!may_queue_ || !call_.options.lock_unchanged)
        return;
    std::sort(hashes.begin(), hashes.end());
    for (uint32 hash : hashes)
        acquire(key_space, hash, ExclusiveLock, true);
}

void CallLocks::release() {
    // A subtransaction that commits hands its locks to the transaction above, not to the portal.
    ResourceOwner caller = std::exchange(CurrentResourceOwner, CurTransactionResourceOwner);
    for (const Held& held : held_)
        LockRelease(&held.tag, held.mode, false);
    CurrentResourceOwner = caller;
}

void CallLocks::note_deadlock() {
    last_deadlock = {call_.table.oid, GetCurrentTimestamp()};
    // The batch that we queued behind is waiting for a row that we hold in another table.
    if (std::exchange(is_waiting_, false) && had_written_ && !is_alone_)
        may_queue_ = false;
    else
        is_alone_ = true;
}

} // namespace article_upsert
