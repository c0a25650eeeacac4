// Inserts come before row locks, and both go in key order. Two batches that share rows then meet
// them in the same order, and one of them simply waits.
//
// Deletes come last. So a write that needs a unique value which a delete gives up always fails
// here, and a smaller set then shows whether it would have failed in its turn.
#include "batch/set_upsert.h"

#include "batch/independence.h"
#include "pg/errors.h"
#include "row/row_statements.h"

namespace article_upsert {
namespace {

// A round fails only for a row that was rewritten or replaced while the round waited for it.
constexpr int max_lock_rounds = 8;

// Merged documents can be far larger than the input that patches them.
constexpr size_t max_planned_bytes = size_t{32} * 1024 * 1024;

class SetUpsert {
public:
    SetUpsert(BatchState& batch, std::span<const BatchRow> rows, SetHistory& history)
        : batch_(batch), call_(batch.call), statements_(batch.call, batch.functions),
          history_(history), steps_(make_array<Step>(rows.size())) {
        ColumnSet given;
        Vector<KeyFunctions::Sortable> order;
        order.reserve(rows.size());
        for (size_t i = 0; i < rows.size(); i++) {
            Assert(!rows[i].fails_call);
            steps_[i].row = &rows[i];
            steps_[i].decision.error = rows[i].fault;
            if (rows[i].fault == nullptr) {
                given |= *rows[i].keyed.input.given;
                order.push_back(batch.functions.sortable(rows[i].keyed, i));
            }
        }
        read_ = call_.needed_for(given);

        batch.functions.sort(elements(order));
        sorted_.reserve(order.size());
        for (const KeyFunctions::Sortable& entry : order)
            sorted_.push_back(&steps_[entry.number]);
    }

    std::span<const Step> run() {
        // Rows that stay as they are then take one statement, not two. The order of waits suffers,
        // but only a batch that already holds an earlier set's locks gets here.
        if (history_.expects_few_writes && call_.options.lock_unchanged)
            statements_.lock_skip_locked(elements(sorted_), read_);
        statements_.look_up(where([](const Step& step) { return !step.holds_sole_match; }), read_);
        steps_ = steps_.first(plan());
        if (!insert())
            return {};

        bool is_contended = std::exchange(history_.met_other_writer, true);
        bool locks_first =
            is_contended || !call_.table.can.address_by_ctid || !updates_lock_enough();
        if (locks_first && !lock_matches(is_contended))
            return {};

        if (!update() || !statements_.delete_rows(with_write(Write::delete_row))) {
            // Nobody else can have changed a row that we have locked.
            history_.met_meddling_trigger = locks_first;
            return {};
        }
        history_.met_meddling_trigger = !is_stored_as_planned();
        return history_.met_meddling_trigger ? std::span<const Step>() : steps_;
    }

private:
    // The planned steps that pass the test, in key order.
    template <typename Test>
    Steps where(Test test) {
        return filter(elements(sorted_), [&](const Step& step) {
            return &step < std::to_address(steps_.end()) && test(step);
        });
    }

    Steps with_write(Write write) {
        if (!planned_writes_.has(static_cast<int>(write)))
            return {};
        return where([&](const Step& step) { return step.decision.write == write; });
    }

    // Decides each step in input order, and returns how many are independent.
    size_t plan() {
        Independence independence(call_, batch_.functions, steps_.size());
        size_t byte_limit =
            MemoryContextMemAllocated(CurrentMemoryContext, false) + max_planned_bytes;

        auto plan_step = [&](size_t i) {
            return (i != 1 || !needs_own_set(steps_[0])) &&
                   MemoryContextMemAllocated(CurrentMemoryContext, false) <= byte_limit &&
                   plan_if_independent(steps_[i], independence);
        };
        auto reject = [&](size_t i, ErrorData* error) {
            if (!is_row_fault(*error))
                ReThrowError(error);
            steps_[i].decision = Decision::rejection(error, steps_[i].matches);
        };
        size_t count = visit_catching_errors(batch_.watch, steps_.size(), plan_step, reject);
        batch_.error_context.clear();
        Assert(count > 0);
        return count;
    }

    bool plan_if_independent(Step& step, Independence& independence) {
        if (step.row->fault != nullptr)
            return true;
        batch_.error_context.set(step.row->position);
        if (!independence.admit(step.keyed(), step.matches))
            return false;

        // When a set is planned again, its inserts have been made.
        if (step.decision.write != Write::insert_row) {
            step.decision = decide(call_, step.keyed(), step.matches);
            step.planned_row = step.decision.row;
        }
        if (&step != steps_.data() && needs_own_set(step))
            return false;

        KeySet unforeseen = independence.note_write(step.keyed(), step.decision);
        // Such an update could collide with another of the set, or make room for it.
        step.keeps_order =
            step.decision.write == Write::update_row &&
            (!unforeseen.empty() || step.decision.written.overlaps(call_.request.otherwise_unique));
        planned_writes_.add(static_cast<int>(step.decision.write));
        return true;
    }

    // The write sets off code that cannot be watched, and that may come back to this table.
    bool needs_own_set(const Step& step) const {
        switch (step.decision.write) {
        case Write::update_row:
            return step.decision.written.overlaps(call_.table.cascading);
        case Write::delete_row:
            return call_.table.has_order_sensitive_deletes;
        case Write::none:
        case Write::insert_row:
            return false;
        }
        pg_unreachable();
    }

    bool insert() {
        Steps inserts = with_write(Write::insert_row);
        // The last attempt met a unique violation. If a racing transaction caused that, its row has
        // turned up in this lookup, and one insert fewer is planned. If not, it would happen again.
        if (std::exchange(history_.planned_inserts, inserts.size()) <= inserts.size() &&
            history_.collided)
            return false;
        history_.collided = false;

        history_.met_meddling_trigger =
            !statements_.insert(inserts, with_unique_columns(read_after_insert(call_)));
        return !history_.met_meddling_trigger && !batch_.watch.order_matters();
    }

    bool needs_lock(const Step& step) const {
        const Decision& decision = step.decision;
        return decision.match != nullptr && decision.action != Action::rejected &&
               (decision.write != Write::none || call_.options.lock_unchanged);
    }

    // An UPDATE itself locks each row and checks its version. That is all that is needed, if one
    // statement writes every row that is to be locked.
    bool updates_lock_enough() const {
        auto is_covered = [&](const Step& step) {
            return !needs_lock(step) || step.holds_sole_match ||
                   (step.decision.write == Write::update_row && !step.keeps_order &&
                    is_sole_match(call_, step.keyed(), *step.matches));
        };
        return call_.table.update_of.empty() &&
               std::all_of(steps_.begin(), steps_.end(), is_covered);
    }

    // Locks the matched rows, and plans again for those that other transactions have changed since
    // the lookup. False if the new plan does not fit the inserts that are already made, or if
    // another transaction holds one of those rows.
    bool lock_matches(bool is_contended) {
        for (int round = 0; round < max_lock_rounds; round++) {
            Steps pending =
                where([&](const Step& step) { return needs_lock(step) && !step.holds_sole_match; });
            if (round == 0)
                lock_in_key_order(pending, is_contended);
            else if (!lock_without_waiting(pending))
                return false;

            bool is_done = true;
            for (Step* step : pending) {
                step->holds_sole_match = step->locked_version == step->matches->version &&
                                         is_sole_match(call_, step->keyed(), *step->matches);
                is_done &= step->holds_sole_match;
            }
            if (is_done)
                return true;
            if (!look_again())
                return false;
        }
        return false;
    }

    // A ctid is the quicker way to a row, but misses one that has been updated since the lookup.
    void lock_in_key_order(Steps steps, bool is_contended) {
        if (is_contended && call_.table.can.address_by_ctid && are_matched_alike(steps))
            statements_.lock_by_key(steps, Command::lock_no_key_update);
        else
            statements_.lock(steps);
    }

    // Rows that are found by different keys take a statement each, which loses their order.
    bool are_matched_alike(Steps steps) const {
        return std::all_of(steps.begin(), steps.end(), [&](const Step* step) {
            const KeySet& keys = step->matches->keys;
            return keys == steps.front()->matches->keys &&
                   null_parts(call_.request, step->keyed().search, keys).empty();
        });
    }

    // We hold rows that come after these in key order. A batch that holds one of these may be
    // waiting for one of those, so to wait for it would be a deadlock.
    bool lock_without_waiting(Steps steps) {
        statements_.lock(steps, Command::lock_skip_locked);
        return std::all_of(steps.begin(), steps.end(), [](const Step* step) {
            return step->locked_version == step->matches->version;
        });
    }

    bool look_again() {
        Steps doubtful = where([](const Step& step) {
            // Any other step without a match must not find the rows inserted since.
            return (step.matches != nullptr || step.decision.action == Action::unmatched) &&
                   !step.holds_sole_match;
        });
        std::span<const Match*> earlier = make_array<const Match*>(doubtful.size());
        for (size_t i = 0; i < doubtful.size(); i++)
            earlier[i] = needs_lock(*doubtful[i]) ? doubtful[i]->matches : nullptr;
        statements_.look_up(doubtful, read_);

        for (size_t i = 0; i < doubtful.size(); i++) {
            Step& step = *doubtful[i];
            if (step.matches == nullptr || step.matches->next != nullptr)
                continue;
            step.holds_sole_match = step.locked_version == step.matches->version;
            // Only a policy can keep a row that has not changed from being locked.
            if (call_.has_row_security && earlier[i] != nullptr &&
                earlier[i]->version == step.matches->version && !step.holds_sole_match)
                report_read_only_row(call_.table);
        }

        return plan() == steps_.size() &&
               std::none_of(doubtful.begin(), doubtful.end(), [](const Step* step) {
                   return step->decision.write == Write::insert_row;
               });
    }

    // False if a row was left as it was.
    bool update() {
        ColumnSet read = with_unique_columns(read_after_update(call_));
        for (Step& step : steps_) {
            if (step.decision.write != Write::update_row || !step.keeps_order)
                continue;
            Assert(step.holds_sole_match);
            update_row(call_, step.keyed(), step.decision, read);
            if (step.decision.action == Action::skipped)
                return false;
        }
        return statements_.update(filter(with_write(Write::update_row),
                                         [](const Step& step) { return !step.keeps_order; }),
                                  read);
    }

    // Adds what is_stored_as_planned looks at.
    ColumnSet with_unique_columns(const ColumnSet& read) const {
        return call_.table.rewrites_rows ? read | unique_columns() : read;
    }

    ColumnSet unique_columns() const {
        return call_.request.identifying | call_.request.otherwise_unique;
    }

    // The rows were found independent by the values that the plan gave them. If a BEFORE trigger
    // has stored others, a later row might have matched or met this one.
    bool is_stored_as_planned() const {
        if (!call_.table.rewrites_rows)
            return true;
        ColumnSet unique = unique_columns() - call_.table.generated;
        return std::all_of(steps_.begin(), steps_.end(), [&](const Step& step) {
            CHECK_FOR_INTERRUPTS();
            return (step.decision.write != Write::insert_row || has_planned_keys(step)) &&
                   (step.decision.write != Write::update_row || has_planned_values(step, unique));
        });
    }

    bool has_planned_keys(const Step& step) const {
        const Request& request = call_.request;
        const SearchKeys& search = step.keyed().search;
        Row row = step.decision.row;
        for (int number = 0; number < std::ssize(request.keys()); number++) {
            const Key& key = request.keys()[number];
            if (!search.unknown.has(number) && can_be_found(request, call_.evaluator, key, row) &&
                !(search.used.has(number) &&
                  has_searched_values(request, call_.evaluator, search, key, row)))
                return false;
        }
        return true;
    }

    bool has_planned_values(const Step& step, const ColumnSet& columns) const {
        for (int column : columns)
            if (!call_.table.columns[column].storage.same_image(step.planned_row[column],
                                                                step.decision.row[column]))
                return false;
        return true;
    }

    BatchState& batch_;
    Call& call_;
    SetStatements statements_;
    SetHistory& history_;
    std::span<Step> steps_; // in input order
    Vector<Step*> sorted_;  // those with a usable input
    ColumnSet read_;
    BitSet<4> planned_writes_; // which kinds of Write there may be, to spare passes over the steps
};

} // namespace

std::span<const Step> upsert_set(BatchState& batch, std::span<const BatchRow> rows,
                                 SetHistory& history) {
    return SetUpsert(batch, rows, history).run();
}

} // namespace article_upsert
