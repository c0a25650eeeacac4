#include "batch/tally.h"

#include "call/settings.h"

namespace article_upsert {

void Tally::add(int64 position, const Decision& decision, const RawRow* input) {
    Assert((decision.action == Action::rejected) == (decision.error != nullptr));
    CHECK_FOR_INTERRUPTS();
    if (decision.action == Action::rejected && !allows_rejects(1))
        ReThrowError(const_cast<ErrorData*>(decision.error));
    counts_[static_cast<size_t>(decision.action)]++;
    on_result_(position, decision, input);
}

bool Tally::is_progress_due() const {
    return settings::progress_interval != 0 &&
           TimestampDifferenceExceeds(last_report_, GetCurrentTimestamp(),
                                      settings::progress_interval);
}

void Tally::report_progress_if_due() {
    if (!is_progress_due())
        return;
    last_report_ = GetCurrentTimestamp();

    long long rows = 0;
    StringInfo list = makeStringInfo();
    for (size_t i = 0; i < counts_.size(); i++) {
        auto action = static_cast<Action>(i);
        rows += count(action);
        // Few calls have the options that lead to these two.
        if (count(action) > 0 || (action != Action::deleted && action != Action::unmatched))
            appendStringInfo(list, "%s%lld %s", i > 0 ? ", " : "", count(action), action_names[i]);
    }
    ereport(NOTICE,
            errmsg("%lld rows so far for table \"%s\" (%s)", rows, table_.name, list->data));
    pfree(list->data);
}

} // namespace article_upsert
