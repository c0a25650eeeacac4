// Takes the results of a batch in input order: passes them on, counts them, and reports progress.
#pragma once

#include "batch/batch_row.h"

namespace article_upsert {

// Where results go. It is told of each input's position, and given the input for a rejected one.
using ResultHandler = FunctionRef<void(int64 position, const Decision&, const RawRow* input)>;

class Tally {
public:
    Tally(const Call& call, ResultHandler on_result)
        : table_(call.table), max_rejects_(call.options.max_rejects), on_result_(on_result) {}

    // Whether so many more rows may be rejected.
    bool allows_rejects(int64 rows) const {
        return max_rejects_.allows(count(Action::rejected) + rows);
    }

    // Raises the error of one rejected row too many.
    void add(int64 position, const Decision& decision, const RawRow* input);

    bool is_progress_due() const;
    void report_progress_if_due();

private:
    long long count(Action action) const { return counts_[static_cast<size_t>(action)]; }

    const Table& table_;
    RowLimit max_rejects_;
    ResultHandler on_result_;
    std::array<int64, action_names.size()> counts_ = {};
    TimestampTz last_report_ = GetCurrentTimestamp();
};

} // namespace article_upsert
