#include "row/retry_policy.h"

namespace article_upsert {
namespace {

// A violation is "unexplained" if the next lookup finds nothing new. A racing transaction may have
// inserted the row that was in the way, and a third deleted it again, but hardly time after time.
// In a key such races are common, and a policy or trigger can make a lasting collision look alike.
constexpr int max_unexplained_in_key = 8;
constexpr int max_unexplained_elsewhere = 2;
// Another node does not say which index it was, and the attempts are further apart.
constexpr int max_unexplained_remotely = 20;

// Giving up the row ends a deadlock, unless that is about a row that was written earlier.
constexpr int max_deadlocks = 20;
constexpr int max_deadlocks_after_writes = 1;

// The violated index, and those of partitioned tables that it is a part of.
List* violated_indexes(const ErrorData& violation) {
    if (violation.schema_name == nullptr || violation.constraint_name == nullptr)
        return NIL;
    Oid index = get_relname_relid(violation.constraint_name,
                                  get_namespace_oid(violation.schema_name, true));
    return OidIsValid(index) ? lappend_oid(get_partition_ancestors(index), index) : NIL;
}

} // namespace

const Key* violated_key(const Request& request, const KeySet& keys, const ErrorData& violation) {
    List* indexes = violated_indexes(violation);
    for (int number : keys)
        if (const Key& key = request.searchable_keys()[number]; list_member_oid(indexes, key.index))
            return &key;
    return nullptr;
}

void RetryPolicy::note_lookup(const Match* matches) {
    RowVersion found = matches != nullptr ? matches->version : RowVersion();
    unexplained_ = found == last_found_ ? unexplained_ + 1 : 0;
    last_found_ = found;
}

void RetryPolicy::allow_restart_after(ErrorData& error, const Decision* write) {
    bool restarts = false;
    switch (error.sqlerrcode) {
    case ERRCODE_T_R_SERIALIZATION_FAILURE:
        restarts = write == nullptr && rows_can_move(call_);
        break;
    case ERRCODE_T_R_DEADLOCK_DETECTED:
        // A batch recovers as a whole.
        restarts = write != nullptr && !in_batch_ &&
                   deadlocks_++ < (had_written_ ? max_deadlocks_after_writes : max_deadlocks);
        break;
    case ERRCODE_UNIQUE_VIOLATION:
    case ERRCODE_EXCLUSION_VIOLATION:
        restarts = write != nullptr && write->write != Write::delete_row &&
                   is_worth_restart(error, *write);
        break;
    default:
        break;
    }
    if (!restarts)
        ReThrowError(&error);
    if (error.sqlerrcode == ERRCODE_T_R_DEADLOCK_DETECTED)
        pause_after_deadlock();
}

bool RetryPolicy::is_worth_restart(const ErrorData& violation, const Decision& write) {
    const Request& request = call_.request;
    const Key* key = violated_key(request, keyed_.search.used, violation);

    // We wrote just the values that we searched for, so the lookup would have found the row that is
    // in the way. Another transaction must have committed it since.
    bool is_race = key != nullptr && !call_.has_row_security && !call_.table.has_before_trigger &&
                   !call_.table.rewrites_rows &&
                   (write.write == Write::insert_row ||
                    has_searched_values(request, call_.evaluator, keyed_.search, *key, write.row));

    if (IsolationUsesXactSnapshot()) {
        if (is_race)
            ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
                    errmsg("could not serialize access due to concurrent update"));
        return false;
    }
    if (!call_.table.can.name_violated_index)
        return unexplained_ < max_unexplained_remotely;
    // A racer that shares a key may well collide in another index first.
    return is_race ||
           unexplained_ < (key != nullptr ? max_unexplained_in_key : max_unexplained_elsewhere);
}

} // namespace article_upsert
