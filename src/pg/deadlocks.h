#pragma once

#include "pg/function_ref.h"

namespace article_upsert {

// If not, it holds no row that anybody could be waiting for.
inline bool transaction_has_written() {
    return TransactionIdIsValid(GetTopTransactionIdIfAny());
}

// Whether the transaction may have written or locked rows of this table. To be asked before the
// call takes its own lock on it.
bool transaction_may_hold_rows(Oid table);

// Runs body, looking for a deadlock twice per deadlock_timeout whenever it waits for a lock.
//
// The server looks only once in each wait, and trusts whoever closes a cycle later to break it.
// Rolling back a subtransaction cannot always do that: those who met its rows after it had
// finished are waiting for the whole transaction. They have to notice the cycle themselves.
void with_repeated_deadlock_checks(FunctionRef<void()> body);

// For the victim of a deadlock, between its rollback and its next attempt. A row that has become
// free goes to whoever asks first, so on a busy machine the victim could take it back before the
// winner has woken up, and cause the same deadlock again.
void pause_after_deadlock();

} // namespace article_upsert
