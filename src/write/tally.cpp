#include "write/tally.h"

#include "call/settings.h"
#include "write/failure.h"

namespace article_upsert {

void Tally::count(int64 position, const Decision& decision) {
    Assert((decision.action == Action::rejected) == (decision.error != nullptr));
    if (decision.action == Action::rejected && !allows_rejects(1)) {
        ErrorData error = *decision.error;
        // A child cannot be rejected, but its parent's input may be.
        if (call_.scopes != nullptr && position == 0)
            error.detail_log = nullptr;
        if (call_.scopes != nullptr)
            prefix_fault_path(
                error, position > 0 ? psprintf("[%lld]", static_cast<long long>(position)) : "");
        ReThrowError(&error);
    }
    counts_[static_cast<size_t>(decision.action)]++;
}

void Tally::restart(int64 lasting_rejects) {
    counts_ = {};
    counts_[static_cast<size_t>(Action::rejected)] = lasting_rejects;
}

void Tally::warn_of_rejects() const {
    if (const RowLimit& limit = call_.options.max_rejects; !limit.allows(rejects()))
        ereport(WARNING,
                errmsg("sync of table \"%s\" would fail for its rejected rows", call_.table.name),
                errdetail("It would reject %lld, and max_rejects is %lld.",
                          static_cast<long long>(rejects()), static_cast<long long>(limit.rows)));
}

bool Tally::is_progress_due() const {
    return settings::progress_interval != 0 && call_.outer == nullptr &&
           TimestampDifferenceExceeds(last_report_, GetCurrentTimestamp(),
                                      settings::progress_interval);
}

void Tally::report_counts() {
    if (!is_progress_due())
        return;
    StringInfo list = makeStringInfo();
    for (size_t i = 0; i < counts_.size(); i++) {
        auto action = static_cast<Action>(i);
        // Few calls have the options that lead to these two.
        if (counts_[i] > 0 || (action != Action::deleted && action != Action::unmatched))
            appendStringInfo(list, "%s%lld %s", i > 0 ? ", " : "",
                             static_cast<long long>(counts_[i]), action_names[i]);
    }
    notify(std::accumulate(counts_.begin(), counts_.end(), int64{0}), list->data);
    pfree(list->data);
}

void Tally::report_stage(int64 rows, const char* stage) {
    // Reading the clock for every row would take as long as some stages do.
    constexpr int64 rows_between_clocks = 64;
    if (std::abs(rows - rows_at_clock_) < rows_between_clocks)
        return;
    rows_at_clock_ = rows;
    if (is_progress_due())
        notify(rows, stage);
}

void Tally::notify(int64 rows, const char* what) {
    last_report_ = GetCurrentTimestamp();
    ereport(NOTICE, errmsg("%lld rows so far for table \"%s\" (%s)", static_cast<long long>(rows),
                           call_.table.name, what));
}

} // namespace article_upsert
