#include "write/failure.h"

#include "catalog/names.h"
#include "pg/errors.h"

namespace article_upsert {

Failure classify_failure(const Call& call, const ErrorData& error) {
    switch (error.sqlerrcode) {
    case ERRCODE_T_R_DEADLOCK_DETECTED:
        return Failure::deadlock;
    case ERRCODE_T_R_SERIALIZATION_FAILURE:
        return rows_can_move(call) ? Failure::moved_row : Failure::interruption;
    case ERRCODE_UNIQUE_VIOLATION:
    case ERRCODE_EXCLUSION_VIOLATION:
        return Failure::collision;
    default:
        if (is_row_fault(error))
            return Failure::row_fault;
        return is_interruption(error) ? Failure::interruption : Failure::statement_fault;
    }
}

bool DeadlockRetries::allow_another() {
    if (left_ == 0)
        return false;
    left_--;
    pause_after_deadlock();
    return true;
}

const Key* violated_key(const Request& request, const KeySet& keys, const ErrorData& violation) {
    if (violation.schema_name == nullptr || violation.constraint_name == nullptr)
        return nullptr;
    Oid index = get_relname_relid(violation.constraint_name,
                                  get_namespace_oid(violation.schema_name, true));
    // The index of a partition is a part of those of the tables above it.
    List* indexes = OidIsValid(index) ? lappend_oid(get_partition_ancestors(index), index) : NIL;
    for (int number : keys)
        if (const Key& key = request.searchable_keys()[number]; list_member_oid(indexes, key.index))
            return &key;
    return nullptr;
}

void check_missed_lock(const Call& call, bool row_is_unchanged) {
    if (row_is_unchanged && call.has_row_security)
        report_read_only_row(call.table);
}

void report_read_only_row(const Table& table) {
    ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
            errmsg("row-level security does not allow updating the matched row of table \"%s\"",
                   table.name),
            errdetail("A call locks the row that it matches, even if nothing changes."),
            error_table(table));
}

void report_lost_row() {
    ereport(ERROR, errcode(ERRCODE_TRIGGERED_DATA_CHANGE_VIOLATION),
            errmsg("row to be updated was already modified by a function that the call ran"));
}

void report_concurrent_update() {
    ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
            errmsg("could not serialize access due to concurrent update"));
}

void report_starvation(const Call& call) {
    ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
            call.request.sync != nullptr
                ? errmsg("could not sync table \"%s\" due to concurrent writes", call.table.name)
                : errmsg("could not upsert into table \"%s\" due to concurrent writes",
                         call.table.name),
            errdetail("The call lost %d races in a row.", limits::lost_races));
}

} // namespace article_upsert
