#include "batch/tally.h"

#include "call/settings.h"

namespace article_upsert {

void Tally::add(int64 position, const Outcome& outcome) {
    if (outcome.action == Action::rejected && !allows_reject())
        ReThrowError(const_cast<ErrorData*>(outcome.error));
    counts_[static_cast<size_t>(outcome.action)]++;
    on_outcome_(position, outcome);
}

void Tally::report_progress_if_due() {
    TimestampTz now = GetCurrentTimestamp();
    if (settings::progress_interval == 0 ||
        !TimestampDifferenceExceeds(last_report_, now, settings::progress_interval))
        return;
    last_report_ = now;

    long long rows = 0;
    for (int64 count : counts_)
        rows += count;
    ereport(NOTICE, errmsg("%lld rows so far for table \"%s\" (%lld inserted, %lld updated, "
                           "%lld unchanged, %lld stale, %lld skipped, %lld rejected)",
                           rows, table_.name, count(Action::inserted), count(Action::updated),
                           count(Action::unchanged), count(Action::stale), count(Action::skipped),
                           count(Action::rejected)));
}

} // namespace article_upsert
