// Tells a lost race, which starts a row again, from a failure that would only come back.
#pragma once

#include "row/row_statements.h"
#include "pg/deadlocks.h"

namespace article_upsert {

class RetryPolicy {
public:
    RetryPolicy(Call& call, const KeyedRow& keyed) : call_(call), keyed_(keyed) {}

    // To be told what each attempt's lookup found.
    void note_lookup(const Match* matches);

    // Whether this attempt found the same as the one before, which failed.
    bool is_unexplained() const { return unexplained_ > 0; }

    // Returns only if the row is to start again. "write" is empty if the error came before it.
    void allow_restart_after(ErrorData& error, const std::optional<Decision>& write);

private:
    bool is_worth_restart(const ErrorData& violation, const Decision& write);

    Call& call_;
    const KeyedRow& keyed_;
    std::optional<RowVersion> last_found_; // a blank version for no row
    int unexplained_ = 0;
    int deadlocks_ = 0;
    bool had_written_ = transaction_has_written(); // before this row
};

} // namespace article_upsert
