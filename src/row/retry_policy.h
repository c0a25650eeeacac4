// Tells a lost race, which starts a row again, from a failure that would only come back.
#pragma once

#include "pg/deadlocks.h"
#include "row/keyed_row.h"

namespace article_upsert {

// NULL if the violation was in none of these keys.
const Key* violated_key(const Request& request, const KeySet& keys, const ErrorData& violation);

class RetryPolicy {
public:
    RetryPolicy(Call& call, const KeyedRow& keyed, bool in_batch)
        : call_(call), keyed_(keyed), in_batch_(in_batch) {}

    // To be told what each attempt's lookup found.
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
    int deadlocks_ = 0;
    bool had_written_ = transaction_has_written(); // before this row
};

} // namespace article_upsert
