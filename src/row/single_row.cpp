// A call never waits for a row while it holds another, and when it finds that the table has moved
// on, it starts again holding nothing. That is why single calls do not deadlock each other.
#include "row/single_row.h"

#include "catalog/names.h"
#include "row/retry_policy.h"
#include "pg/errors.h"

namespace article_upsert {
namespace {

// Each restart means that another transaction has made progress.
constexpr int max_restarts = 1000;

// Nothing stands for "start again".
using Attempt = std::optional<Outcome>;

class RowUpsert {
public:
    RowUpsert(Call& call, const KeyedRow& keyed)
        : call_(call), keyed_(keyed), keys_(keyed.search.used), retries_(call, keyed) {}

    Outcome run() {
        for (int restarts = 0; restarts <= max_restarts; restarts++) {
            CHECK_FOR_INTERRUPTS();
            if (Attempt outcome = attempt())
                return *outcome;
        }
        ereport(
            ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
            errmsg("could not upsert into table \"%s\" due to concurrent writes", call_.table.name),
            errdetail("The call lost %d races in a row.", max_restarts));
    }

private:
    Attempt attempt() {
        // Inserts come in runs, and asking only whether a row is there is much cheaper.
        if (std::exchange(call_.last_was_insert, false) && !any_row_matches(call_, keyed_)) {
            retries_.note_lookup(nullptr);
            return insert(decide(call_, keyed_, nullptr));
        }
        if (Attempt outcome = update_if_free())
            return outcome;

        const Match* matches = select_rows(call_, keyed_, Command::look_up, keys_);
        retries_.note_lookup(matches);
        if (matches == nullptr || matches->next != nullptr)
            return insert(decide(call_, keyed_, matches));

        return update_after_waiting(*matches);
    }

    // The usual update.
    Attempt update_if_free() {
        if (std::exchange(has_tried_free_row_, true) || !can_lock_at_once(call_, keys_))
            return std::nullopt;

        const Match* locked = nullptr;
        if (const std::optional<RowVersion>* place = call_.likely_place; place != nullptr && *place)
            locked = select_rows(call_, keyed_, Command::lock_skip_locked, keys_, &**place);
        if (locked == nullptr)
            locked = select_rows(call_, keyed_, Command::lock_skip_locked, keys_);
        if (locked == nullptr)
            return std::nullopt;
        return update_row(call_, keyed_, *locked, decide(call_, keyed_, locked));
    }

    Attempt insert(const Decision& decision) {
        auto insert_plainly = [&]() -> Attempt {
            return insert_row(call_, decision, Command::insert).value_or(Outcome{Action::skipped});
        };
        if (keys_.empty() || !call_.can_race)
            return insert_plainly();

        // DO NOTHING refuses deferrable indexes, looks like a trigger that cancels the insert,
        // and does not say which index was in the way.
        if (call_.table.has_deferrable_index || call_.table.has_before_insert_row_trigger ||
            retries_.is_unexplained()) {
            write_ = decision;
            return revocably(insert_plainly);
        }
        return insert_row(call_, decision, Command::insert_do_nothing);
    }

    Attempt update_after_waiting(const Match& seen) {
        // Only a policy can keep a row that has not changed from being locked.
        if (missed_lock_ && retries_.is_unexplained() && call_.has_row_security)
            report_read_only_row(call_.table);
        changes_key_ |= may_change(call_.request, keyed_.input, seen.row, call_.table.referable);

        return revocably([&]() -> Attempt {
            Command lock = changes_key_ ? Command::lock_for_update : Command::lock_no_key_update;
            const Match* locked = select_rows(call_, keyed_, lock, seen.keys);
            missed_lock_ = locked == nullptr;
            if (locked == nullptr || !is_still_alone(*locked))
                return std::nullopt;

            Decision decision = decide(call_, keyed_, locked);
            // Upgrading the lock could deadlock against its other holders.
            if (!changes_key_ && decision.written.overlaps(call_.table.referable)) {
                changes_key_ = true;
                return std::nullopt;
            }
            write_ = decision;
            return update_row(call_, keyed_, *locked, decision);
        });
    }

    bool is_still_alone(const Match& locked) {
        if (is_sole_match(call_, keyed_, locked))
            return true;
        const Match* matches = select_rows(call_, keyed_, Command::look_up, keys_);
        return matches != nullptr && matches->next == nullptr && matches->version == locked.version;
    }

    // Runs a step so that its locks are given up if it has to start again.
    Attempt revocably(FunctionRef<Attempt()> step) {
        if (!call_.can_race)
            return step();

        Attempt outcome;
        bool came_from_trigger = false;
        ErrorData* error = try_in_subtransaction(
            [&] {
                watch_for_trigger_errors(came_from_trigger, [&] { outcome = step(); });
                return outcome.has_value();
            },
            [&](const ErrorData& /*unused*/) { return !came_from_trigger; });

        if (error != nullptr)
            retries_.allow_restart_after(*error, write_);
        write_.reset();
        return error == nullptr ? outcome : std::nullopt;
    }

    Call& call_;
    const KeyedRow& keyed_;
    const KeySet& keys_;
    RetryPolicy retries_;
    std::optional<Decision> write_; // once the revocable step has come to its write
    bool has_tried_free_row_ = false;
    bool missed_lock_ = false;
    bool changes_key_ = false;
};

[[noreturn]] void report_unknown_owner(Call& call, const KeyedRow& keyed) {
    const Match* matches = select_rows(call, keyed, Command::look_up, keyed.search.used);
    if (matches != nullptr && matches->next != nullptr)
        report_key_conflict(call.request, keyed.search.parts, *matches);

    ereport(ERROR, errcode(ERRCODE_INVALID_COLUMN_REFERENCE),
            errmsg("cannot tell whose row of table \"%s\" is meant", call.table.name),
            errdetail("Its unique index also reads (%s), which neither a default nor row-level "
                      "security settles.",
                      column_list(call.table, call.request.choice.left_to_row_security)),
            errhint("Call upsert_row, and give the whole key."));
}

} // namespace

Outcome upsert_one(Call& call, const KeyedRow& keyed) {
    if (!call.request.choice.left_to_row_security.empty() && !call.has_row_security)
        report_unknown_owner(call, keyed);

    Outcome outcome = RowUpsert(call, keyed).run();
    call.last_was_insert = outcome.action == Action::inserted;
    return outcome;
}

} // namespace article_upsert
