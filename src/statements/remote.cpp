#include "statements/remote.h"

#include "pg/errors.h"
#include "pg/settings.h"

namespace article_upsert {

// Outside a transaction block Citus has to guess whether more statements follow, and commits each
// one where it guesses wrong. A subtransaction counts as a block.
void in_remote_transaction(FunctionRef<void()> body) {
    if (IsTransactionBlock())
        return body();
    try_in_subtransaction(
        [&] {
            body();
            return true;
        },
        [](const ErrorData& /*unused*/) { return false; });
}

void with_remote_settings(FunctionRef<void()> body) {
    with_settings(
        {
            {"plan_cache_mode", "auto"}, // most generic plans cannot be routed
            {"DateStyle", "ISO"},        // values travel as text
            {"IntervalStyle", "postgres"},
            {"extra_float_digits", "3"},
        },
        body);
}

} // namespace article_upsert
