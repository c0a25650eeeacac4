#include "sync/displaced_rows.h"

#include "catalog/names.h"
#include "write/failure.h"

namespace article_upsert {
namespace {

// Returns NULL if the row's delete will take it out of the key's index.
const char* why_delete_falls_short(SyncState& sync, int key, const Match& row) {
    InputRow nothing = {make_null_row(sync.table.width()), make<ColumnSet>(), true};
    Decision deletion =
        decide_on_match(sync.request, sync.call.evaluator, sync.call.only_if, nothing, row);
    if (deletion.action == Action::skipped)
        return "\"only_if\" or \"unless\" guards it";
    bool keeps_value =
        deletion.write != Write::delete_row && sync.entry_of(key, deletion.row, sync.make_parts());
    return keeps_value ? "it is only marked as deleted" : nullptr;
}

} // namespace

void check_displacement(SyncState& sync, const Displacement& displacement, const Input& input,
                        const Decision& decision, const Match& row) {
    const Key& key = sync.key(displacement.key);
    const SearchKeys& search = input.keyed.search;
    bool takes_value =
        decision.write == Write::update_row && decision.written.overlaps(key.reach) &&
        sync.entry_of(displacement.key, decision.row, sync.make_parts()) &&
        has_searched_values(sync.request, sync.call.evaluator, search, key, decision.row);
    if (!takes_value)
        return;
    const char* reason = displacement.stays_because != nullptr
                             ? displacement.stays_because
                             : why_delete_falls_short(sync, displacement.key, row);
    if (reason == nullptr)
        return;

    const char* holder = row_label(sync.table, row);
    const char* value = search_label(sync.table, key, search.parts);
    ereport(ERROR, errcode(ERRCODE_UNIQUE_VIOLATION),
            errmsg("another row of table \"%s\" keeps a key that the input needs", sync.table.name),
            errdetail("Row %s has key %s, and stays because %s.", holder, value, reason),
            errhint("Delete that row, or give it another value. If it is only marked, make the "
                    "unique index partial, so that it leaves marked rows out."),
            error_table(sync.table),
            key.name != nullptr ? err_generic_string(PG_DIAG_CONSTRAINT_NAME, key.name) : 0);
}

const ErrorData* blame_displaced_row(const SyncState& sync, const Displacement& displacement,
                                     const Match& row, const ErrorData* error) {
    if (error->sqlerrcode != ERRCODE_UNIQUE_VIOLATION ||
        violated_key(sync.request, KeySet::of(displacement.key), *error) == nullptr)
        return error;
    auto* explained = make<ErrorData>(*error);
    explained->detail = psprintf("%s%sRow %s has that key, and stays because its delete was "
                                 "rejected or cancelled.",
                                 error->detail != nullptr ? error->detail : "",
                                 error->detail != nullptr ? " " : "", row_label(sync.table, row));
    return explained;
}

} // namespace article_upsert
