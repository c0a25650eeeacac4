#include "write/failure.h"

#include "catalog/names.h"
#include "pg/errors.h"

namespace article_upsert {

namespace {

// The path goes with the error through every rollback, as the last line of its detail for the
// server's log. RAISE cannot set that field, so a trigger's error never passes for a child's.
constexpr const char* path_label = "Path of the faulty child: ";

// An inner call holds the locks of its outer one, which must give them up too. Only the lookups of
// a sync come before its first attempt, and so have to recover by themselves.
bool outer_call_recovers(const Call& call) {
    const Call* outer = call.outer;
    return outer != nullptr && (call.request.sync != nullptr || outer->request.sync == nullptr ||
                                outer->outer != nullptr);
}

} // namespace

const char* fault_path(const ErrorData& error) {
    if (error.detail_log == nullptr || is_interruption(error))
        return nullptr;
    size_t label = std::string_view(error.detail_log).rfind(path_label);
    return label != std::string_view::npos ? error.detail_log + label + strlen(path_label)
                                           : nullptr;
}

void prefix_fault_path(ErrorData& error, const char* step) {
    const char* path = fault_path(error) != nullptr ? fault_path(error) : "";
    error.detail_log = psprintf("%s%s%s%s%s%s", error.detail != nullptr ? error.detail : "",
                                error.detail != nullptr ? "\n" : "", path_label, step,
                                *path == '\0' || *path == '[' ? "" : ".", path);
}

Failure classify_failure(const Call& call, const ErrorData& error) {
    // The child's own sync has dealt with any race.
    if (call.has_children() && fault_path(error) != nullptr)
        return Failure::row_fault;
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

DeadlockRetries::DeadlockRetries(const Call& call, int limit_after_writes)
    : left_(outer_call_recovers(call)   ? 0
            : transaction_has_written() ? limit_after_writes
                                        : limits::deadlocks) {}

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
