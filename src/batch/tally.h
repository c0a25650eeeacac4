// Takes the outcomes of a batch in input order: passes them on, counts them, and reports progress.
#pragma once

#include "batch/batch_row.h"

namespace article_upsert {

using OutcomeHandler = FunctionRef<void(int64 position, const Outcome&)>;

inline constexpr int64 any_number_of_rejects = -1;

class Tally {
public:
    Tally(const Table& table, int64 max_rejects, OutcomeHandler on_outcome)
        : table_(table), max_rejects_(max_rejects), on_outcome_(on_outcome) {}

    bool allows_reject() const { return count(Action::rejected) != max_rejects_; }

    // Raises the error of one rejected row too many.
    void add(int64 position, const Outcome& outcome);

    void report_progress_if_due();

private:
    long long count(Action action) const { return counts_[static_cast<size_t>(action)]; }

    const Table& table_;
    int64 max_rejects_;
    OutcomeHandler on_outcome_;
    std::array<int64, action_names.size()> counts_ = {};
    TimestampTz last_report_ = GetCurrentTimestamp();
};

} // namespace article_upsert
