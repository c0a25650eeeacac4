// Counts the results of a batch or sync, keeps its rejects within max_rejects, and reports its
// progress.
#pragma once

#include "call/call.h"

namespace article_upsert {

class Tally {
public:
    explicit Tally(const Call& call) : call_(call) {}

    int64 rejects() const { return count_of(Action::rejected); }

    bool can_have_rejects() const {
        return call_.only_warns() || call_.options.max_rejects.allows(1);
    }

    // Whether so many more rows may be rejected. A dry run shows every reject.
    bool allows_rejects(int64 rows) const {
        return call_.only_warns() || call_.options.max_rejects.allows(rejects() + rows);
    }

    // Raises the error of one rejected row too many. The position is 0 if no input stands for it.
    void count(int64 position, const Decision& decision);

    // Starts again after a rollback, with the rejects that outlast it.
    void restart(int64 lasting_rejects);

    // Ends a dry run with a warning if a real one would fail.
    void warn_of_rejects() const;

    bool is_progress_due() const;

    // These send a notice if one is due: with the counts so far, or with the rows that a stage of a
    // sync has gone through.
    void report_counts();
    void report_stage(int64 rows, const char* stage);

private:
    int64 count_of(Action action) const { return counts_[static_cast<size_t>(action)]; }
    void notify(int64 rows, const char* what);

    const Call& call_;
    std::array<int64, action_names.size()> counts_ = {};
    TimestampTz last_report_ = GetCurrentTimestamp();
    int64 rows_at_clock_ = 0; // report_stage last read the clock after so many rows
};

} // namespace article_upsert
