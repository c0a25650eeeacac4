#include "sync/delete_guard.h"

#include "catalog/names.h"

namespace article_upsert {
namespace {

// By default a sync may delete so many rows, or a quarter of the scope if that is more.
constexpr int64 always_allowed = 100;

// NULL if no limit is passed.
const char* passed_limit(const DeleteLimit& limit, const DeleteCounts& counts) {
    if (limit.count)
        return limit.count->allows(counts.deletes)
                   ? nullptr
                   : psprintf("max_deletes is %lld.", static_cast<long long>(limit.count->rows));
    if (limit.percent)
        return static_cast<double>(counts.deletes) / static_cast<double>(counts.rows_in_scope) <=
                       *limit.percent / 100 + DBL_EPSILON
                   ? nullptr
                   : psprintf("max_deletes is %g%%.", *limit.percent);
    if (counts.inputs == 0)
        return "The input is empty.";
    if (counts.deletes > always_allowed && 4 * counts.deletes > counts.rows_in_scope)
        return psprintf("That is more than %lld rows, and more than a quarter.",
                        static_cast<long long>(always_allowed));
    return nullptr;
}

} // namespace

void check_deletes(const SyncState& sync, const DeleteCounts& counts) {
    const char* reason =
        counts.deletes > 0 ? passed_limit(sync.options.max_deletes, counts) : nullptr;
    if (reason != nullptr)
        ereport(sync.call.only_warns() ? WARNING : ERROR, errcode(errcode_too_many_deletes),
                errmsg("sync would delete %lld of the %lld rows in scope of table \"%s\"",
                       static_cast<long long>(counts.deletes),
                       static_cast<long long>(counts.rows_in_scope), sync.table.name),
                errdetail_internal("%s", reason),
                errhint("Check that the input is whole. If it is, pass a larger \"max_deletes\", "
                        "or -1 for no limit."),
                error_table(sync.table));
}

} // namespace article_upsert
