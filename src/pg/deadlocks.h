#pragma once

#include "pg/function_ref.h"

namespace article_upsert {

// A transaction that has not written holds no row that anybody could be waiting for.
inline bool transaction_has_written() {
    return TransactionIdIsValid(GetTopTransactionIdIfAny());
}

// Returns whether the transaction may have written or locked rows of this table. A call must ask
// before it takes its own lock on the table.
bool transaction_may_hold_rows(Oid table);

// Runs body, looking for a deadlock twice per deadlock_timeout whenever it waits for a lock.
//
// The server looks only once in each wait, and trusts whoever closes a cycle later to break it.
// Rolling back a subtransaction cannot always do that: those who met its rows after it had
// finished are waiting for the whole transaction. They have to notice the cycle themselves,
// or the victim meets it again on every rerun and fails. test_crossing_batches shows that case.
// A check is made only while body waits, so a call that does not wait pays for just the timer.
void with_repeated_deadlock_checks(FunctionRef<void()> body);

// The victim of a deadlock pauses between its rollback and its next attempt. A row that has become
// free goes to whoever asks first, so on a busy machine the victim could take it back before the
// winner has woken up, and cause the same deadlock again.
void pause_after_deadlock();

} // namespace article_upsert
