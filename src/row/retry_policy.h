// Tells a lost race, which starts a row again, from a failure that would only come back.
#pragma once

#include "write/failure.h"

namespace article_upsert {

class RetryPolicy {
public:
    RetryPolicy(Call& call, const KeyedRow& keyed, bool in_batch)
        : call_(call), keyed_(keyed), in_batch_(in_batch) {}

    // Each attempt reports here what its lookup found.
    void note_lookup(const Match* matches);

    // Whether this attempt found the same as the one before, which failed.
    bool is_unexplained() const { return unexplained_ > 0; }

    // Returns only if the row is to start again. "write" is NULL if the error came before it.
    void allow_restart_after(ErrorData& error, const Decision* write);

private:
    bool is_worth_restart(const ErrorData& violation, const Decision& write);

    Call& call_;
    const KeyedRow& keyed_;
    bool in_batch_;
    std::optional<RowVersion> last_found_; // a blank version for no row
    int unexplained_ = 0;
    DeadlockRetries deadlocks_{call_, limits::deadlocks_after_writes_for_row};
};

} // namespace article_upsert
