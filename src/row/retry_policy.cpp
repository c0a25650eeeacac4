#include "row/retry_policy.h"

#include "write/row_statements.h"

namespace article_upsert {

void RetryPolicy::note_lookup(const Match* matches) {
    RowVersion found = matches != nullptr ? matches->version : RowVersion();
    unexplained_ = found == last_found_ ? unexplained_ + 1 : 0;
    last_found_ = found;
}

void RetryPolicy::allow_restart_after(ErrorData& error, const Decision* write) {
    bool restarts = false;
    switch (classify_failure(call_, error)) {
    case Failure::moved_row:
        restarts = write == nullptr;
        break;
    case Failure::deadlock:
        // A batch recovers as a whole.
        restarts = write != nullptr && !in_batch_ && deadlocks_.allow_another();
        break;
    case Failure::collision:
        restarts = write != nullptr && write->write != Write::delete_row &&
                   is_worth_restart(error, *write);
        break;
    case Failure::row_fault:
    case Failure::statement_fault:
    case Failure::interruption:
        break;
    }
    if (!restarts)
        ReThrowError(&error);
}

bool RetryPolicy::is_worth_restart(const ErrorData& violation, const Decision& write) {
    const Request& request = call_.request;
    const Key* key = violated_key(request, keyed_.search.used, violation);

    // We wrote just the values that we searched for, so the lookup would have found the row that is
    // in the way. Another transaction must have committed it since.
    bool is_race = key != nullptr && !call_.has_row_security && !call_.table.has_before_trigger &&
                   !call_.table.rewrites_rows &&
                   (write.write == Write::insert_row ||
                    has_searched_values(request, call_.evaluator, keyed_.search, *key, write.row));

    if (IsolationUsesXactSnapshot()) {
        if (is_race && is_taken_since_snapshot(call_, keyed_.search, keyed_.search.used))
            report_concurrent_update();
        // The row that was in the way may be gone again.
        return is_race && unexplained_ < limits::unexplained_in_key;
    }
    if (!call_.table.can.name_violated_index)
        return unexplained_ < limits::unexplained_remotely;
    // The lookups of a narrowed key never show a row outside the scope.
    if (is_race && key->narrowed_by == no_key)
        return unexplained_ < limits::unexplained_in_searched_key;
    // A racer that shares a key may well collide in another index first.
    return unexplained_ <
           (key != nullptr ? limits::unexplained_in_key : limits::unexplained_elsewhere);
}

} // namespace article_upsert
