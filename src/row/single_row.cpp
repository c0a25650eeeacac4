// A call never waits for a row while it holds another, and when it finds that the table has moved
// on, it starts again holding nothing. That is why single calls do not deadlock each other.
#include "row/single_row.h"

#include "catalog/names.h"
#include "pg/errors.h"
#include "pg/snapshot.h"
#include "row/retry_policy.h"
#include "write/row_statements.h"
#include "write/hints.h"

namespace article_upsert {
namespace {

// The methods return whether they have settled the row. If so, decision_ says how.
class RowUpsert {
public:
    RowUpsert(Call& call, const KeyedRow& keyed, RowState& state, bool may_use_subtransactions)
        : call_(call), keyed_(keyed), state_(state), retries_(call, keyed_, state.in_batch),
          may_use_subtransactions_(may_use_subtransactions) {
        if (!call.request.choice.left_to_row_security.empty() && !call.has_row_security)
            report_unknown_owner();
    }

    const Decision& decision() const { return decision_; }

    bool attempt() {
        // Inserts come in runs, and asking only whether a row is there is much cheaper.
        if (std::exchange(call_.history.last_was_insert, false) && !any_row_matches(call_, keyed_))
            return settle_without_match();
        if (call_.options.lock_unchanged && write_if_free())
            return true;

        const Match* matches = look_up();
        if (matches == nullptr)
            return settle_without_match();
        if (renew_stale_search())
            return false;
        if (matches->next != nullptr)
            report_key_conflict(call_.request, keyed_.search.parts, *matches);
        retries_.note_lookup(matches);

        if (!call_.options.lock_unchanged) {
            decision_ = decide(call_, keyed_, matches);
            if (decision_.write == Write::none)
                return true;
            if (is_sole_match(call_, keyed_, *matches) && write_if_free())
                return true;
        }
        return write_after_waiting(*matches);
    }

private:
    const KeySet& keys() const { return keyed_.search.used; }

    const Match* look_up() {
        return state_.matches = select_rows(call_, keyed_, Command::look_up, keys());
    }

    // Say a key's default is max(no) + 1. We compute 7, another transaction commits its row 7, and
    // we find that row. It is not the one that the input means, which the default shows by now.
    bool renew_stale_search() {
        if (!keyed_.search.may_go_stale)
            return false;
        KeyedRow earlier = keyed_;
        with_current_snapshot(true, [&] { keyed_ = make_keyed_row(call_, earlier.input); });
        return !is_same_search(call_.request, earlier.search, keyed_.search);
    }

    bool settle_without_match() {
        state_.matches = nullptr;
        retries_.note_lookup(nullptr);
        decision_ = decide(call_, keyed_, nullptr);
        if (decision_.write == Write::none)
            return true;

        bool is_settled = insert();
        call_.history.last_was_insert = is_settled && decision_.write == Write::insert_row;
        return is_settled;
    }

    // Another transaction may insert one of our key values between our lookup and our insert.
    bool insert() {
        if (keys().empty() || !call_.can_race)
            return write();

        // DO NOTHING refuses deferrable indexes, looks like a trigger that cancels the insert,
        // and does not say which index was in the way.
        if (call_.table.has_deferrable_index || call_.table.has_before_insert_row_trigger ||
            retries_.is_unexplained())
            return revocably([&] { return write(); });
        bool is_inserted = false;
        with_write_hints(call_, decision_, state_.in_batch,
                         [&] { is_inserted = insert_unless_taken(call_, decision_); });
        return is_inserted;
    }

    bool write() {
        is_writing_ = true;
        with_write_hints(call_, decision_, state_.in_batch, [&] {
            carry_out(call_, keyed_, decision_, read_after(call_, decision_.write),
                      state_.last_version);
        });
        return true;
    }

    // The usual update. A delete needs the stronger lock, which it may have to wait for.
    bool write_if_free() {
        if (std::exchange(has_tried_free_row_, true) || needs_exclusive_lock() ||
            !can_lock_at_once(call_, keys()))
            return false;

        const Match* locked = nullptr;
        if (state_.last_version != nullptr && state_.last_version->has_value())
            locked = select_rows(call_, keyed_, Command::lock_skip_locked, keys(),
                                 &**state_.last_version);
        if (locked == nullptr)
            locked = select_rows(call_, keyed_, Command::lock_skip_locked, keys());
        if (locked == nullptr || renew_stale_search())
            return false;

        state_.matches = locked;
        decision_ = decide(call_, keyed_, locked);
        return write();
    }

    bool write_after_waiting(const Match& seen) {
        if (missed_lock_)
            check_missed_lock(call_, retries_.is_unexplained());
        changes_key_ |= may_change(call_.request, keyed_.input, seen.row, call_.table.referable);
        return revocably([&] { return lock_and_write(seen.keys); });
    }

    bool lock_and_write(const KeySet& matching_keys) {
        Command lock =
            needs_exclusive_lock() ? Command::lock_for_update : Command::lock_no_key_update;
        const Match* locked = select_rows(call_, keyed_, lock, matching_keys);
        missed_lock_ = locked == nullptr;
        if (locked == nullptr || !is_still_alone(*locked))
            return false;

        state_.matches = locked;
        decision_ = decide(call_, keyed_, locked);
        // The transaction that we waited for has done our work. Give the lock back.
        if (decision_.write == Write::none && !call_.options.lock_unchanged)
            return false;
        // A transaction whose foreign key shares this row may go on to update it. If we then
        // waited for that transaction to strengthen our lock, each would wait for the other.
        if (!needs_exclusive_lock() && decision_.written.overlaps(call_.table.referable)) {
            changes_key_ = true;
            return false;
        }
        return write();
    }

    bool needs_exclusive_lock() const {
        return changes_key_ || (keyed_.input.deletes && !call_.request.soft_delete.is_used());
    }

    // While we waited, another transaction may have given one of our other key values to a row.
    bool is_still_alone(const Match& locked) {
        if (is_sole_match(call_, keyed_, locked))
            return true;
        const Match* matches = look_up();
        return matches != nullptr && matches->next == nullptr && matches->version == locked.version;
    }

    // Runs body so that its locks are given up if the row has to start again.
    bool revocably(FunctionRef<bool()> body) {
        if (!call_.can_race || !may_use_subtransactions_)
            return body();

        bool is_settled = false;
        bool came_from_trigger = false;
        is_writing_ = false;
        ErrorData* error = try_in_subtransaction(
            [&] {
                watch_for_trigger_errors(came_from_trigger, [&] { is_settled = body(); });
                return is_settled;
            },
            [&](const ErrorData& /*unused*/) { return !came_from_trigger; });

        if (error != nullptr)
            retries_.allow_restart_after(*error, is_writing_ ? &decision_ : nullptr);
        return error == nullptr && is_settled;
    }

    [[noreturn]] void report_unknown_owner() {
        if (const Match* matches = look_up(); matches != nullptr && matches->next != nullptr)
            report_key_conflict(call_.request, keyed_.search.parts, *matches);

        ereport(ERROR, errcode(ERRCODE_INVALID_COLUMN_REFERENCE),
                errmsg("cannot tell whose row of table \"%s\" is meant", call_.table.name),
                errdetail("Its unique index also reads (%s), which neither a default nor row-level "
                          "security settles.",
                          column_list(call_.table, call_.request.choice.left_to_row_security)),
                errhint("Call upsert_row, and give the whole key."));
    }

    Call& call_;
    KeyedRow keyed_;
    RowState& state_;
    RetryPolicy retries_;
    Decision decision_;
    bool may_use_subtransactions_;
    bool is_writing_ = false; // the revocable body has come to its write
    bool has_tried_free_row_ = false;
    bool missed_lock_ = false;
    bool changes_key_ = false;
};

} // namespace

Decision upsert_one(Call& call, const KeyedRow& keyed, RowState& state) {
    RowUpsert upsert(call, keyed, state, true);
    for (int restarts = 0; restarts <= limits::lost_races; restarts++) {
        CHECK_FOR_INTERRUPTS();
        if (upsert.attempt())
            return upsert.decision();
    }
    report_starvation(call);
}

std::optional<Decision> try_upsert_one(Call& call, const KeyedRow& keyed, RowState& state) {
    RowUpsert upsert(call, keyed, state, false);
    return upsert.attempt() ? std::optional(upsert.decision()) : std::nullopt;
}

} // namespace article_upsert
