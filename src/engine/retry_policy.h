// Tells a lost race, which starts a row again, from a failure that would only come back.
#pragma once

#include "engine/row_statements.h"

namespace article_upsert {

// Locking a row that has just left its partition fails, even at READ COMMITTED.
inline bool rows_can_move(const Call& call) {
    return call.table.is_partitioned && call.can_race && !IsolationUsesXactSnapshot();
}

class RetryPolicy {
public:
    RetryPolicy(Call& call, const Sought& sought) : call_(call), sought_(sought) {}

    // To be told what each attempt's lookup found.
    void note_lookup(const Match* matches);

    // Whether this attempt found the same as the one before, which failed.
    bool is_unexplained() const { return unexplained_ > 0; }

    // Returns only if the row is to start again. "write" is empty if the error came before it.
    void allow_restart_after(ErrorData& error, const std::optional<Decision>& write);

private:
    bool is_worth_restart(const ErrorData& violation, const Decision& write);

    Call& call_;
    const Sought& sought_;
    std::optional<RowVersion> last_found_; // a blank version for no row
    int unexplained_ = 0;
    bool has_deadlocked_ = false;
};

} // namespace article_upsert
