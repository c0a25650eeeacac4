#include "pg/deadlocks.h"

namespace article_upsert {
namespace {

std::optional<TimeoutId> timer;

void start_timer() {
    enable_timeout_after(*timer, DeadlockTimeout / 2 + 1);
}

// This only sets a flag, which the lock manager clears before each wait.
void on_timer() {
    CheckDeadLockAlert();
    start_timer();
}

} // namespace

bool transaction_may_hold_rows(Oid table) {
    if (!transaction_has_written())
        return false;
    LOCKTAG tag;
    SET_LOCKTAG_RELATION(tag, MyDatabaseId, table);
    for (LOCKMODE mode = RowShareLock; mode <= MaxLockMode; mode++)
        if (holds_lock(tag, mode))
            return true;
    return false;
}

void with_repeated_deadlock_checks(FunctionRef<void()> body) {
    if (!timer)
        timer = RegisterTimeout(USER_TIMEOUT, on_timer);
    if (get_timeout_active(*timer))
        return body();

    start_timer();
    PG_TRY();
    { body(); }
    PG_FINALLY();
    { disable_timeout(*timer, false); }
    PG_END_TRY();
}

void pause_after_deadlock() {
    // This is several time slices, and little beside the deadlock_timeout just spent.
    constexpr long pause_microseconds = 20'000;
    pg_usleep(pause_microseconds);
}

} // namespace article_upsert
