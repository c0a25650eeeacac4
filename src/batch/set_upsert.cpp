// Inserts come before row locks, and both go in key order. Two batches that share rows then meet
// them in the same order, and one of them simply waits.
#include "batch/set_upsert.h"

#include "batch/independence.h"

namespace article_upsert {
namespace {

// A round fails only for a row that was rewritten or replaced while the round waited for it.
constexpr int max_lock_rounds = 8;

// Merged documents can be far larger than the input that patches them.
constexpr size_t max_planned_bytes = size_t{32} * 1024 * 1024;

bool is_matched(const Step& step) {
    return step.outcome.action != Action::inserted && step.outcome.action != Action::rejected;
}

class SetUpsert {
public:
    SetUpsert(Call& call, const KeyFunctions& functions, std::span<const BatchRow> rows,
              Blame& blame)
        : call_(call), functions_(functions), statements_(call, functions), blame_(blame),
          steps_(make_array<Step>(rows.size())) {
        ColumnSet given;
        Vector<KeyFunctions::Sortable> order;
        order.reserve(rows.size());
        for (size_t i = 0; i < rows.size(); i++) {
            steps_[i].row = &rows[i];
            steps_[i].outcome.error = rows[i].fault;
            if (rows[i].fault == nullptr) {
                given |= *rows[i].keyed.input.given;
                order.push_back(functions.sortable(rows[i].keyed, i));
            }
        }
        read_ = call.request.needed_for(given);

        functions.sort(elements(order));
        sorted_.reserve(order.size());
        for (const KeyFunctions::Sortable& entry : order)
            sorted_.push_back(&steps_[entry.number]);
    }

    std::span<const Step> run(SetHistory& history) {
        // Rows that stay as they are then take one statement, not two. The order of waits suffers,
        // but only a batch that already holds an earlier set's locks gets here.
        if (history.expects_few_writes)
            statements_.lock_skip_locked(elements(sorted_), read_);
        statements_.look_up(where([](const Step& step) { return !step.is_confirmed; }), read_);
        steps_ = steps_.first(plan());

        Steps inserts =
            where([](const Step& step) { return step.outcome.action == Action::inserted; });
        // A collision that this lookup does not explain would come again.
        if (std::exchange(history.planned_inserts, inserts.size()) <= inserts.size() &&
            history.collided)
            return {};
        history.collided = false;
        statements_.insert(inserts);

        bool locks_first =
            history.met_other_writer || !call_.table.can.address_by_ctid || !updates_lock_enough();
        if ((!locks_first || confirm_matches()) && update())
            return steps_;
        history.met_other_writer = true;
        return {};
    }

private:
    // The planned steps that pass the test, in key order.
    template <typename Test>
    Steps where(Test test) {
        return filter(elements(sorted_), [&](const Step& step) {
            return &step < std::to_address(steps_.end()) && test(step);
        });
    }

    // Decides each step in input order, and returns how many are independent.
    size_t plan() {
        Independence independence(call_.request, functions_, steps_.size());
        size_t byte_limit =
            MemoryContextMemAllocated(CurrentMemoryContext, false) + max_planned_bytes;

        auto plan_step = [&](size_t i) {
            Step& step = steps_[i];
            // A cascade can come back to this table, so such a row makes a set by itself.
            if (i == 1 && cascades(steps_[0]))
                return false;
            if (step.row->fault != nullptr)
                return true;
            blame_ = step.row->position;
            if (MemoryContextMemAllocated(CurrentMemoryContext, false) > byte_limit ||
                !independence.admit(step.keyed(), step.matches))
                return false;

            if (step.outcome.action != Action::inserted) {
                call_.conflict = nullptr;
                Decision decision = decide(call_, step.keyed(), step.matches);
                step.outcome = {decision.action, decision.row};
                if (last_written_ == nullptr || *last_written_ != decision.written)
                    last_written_ = make<ColumnSet>(decision.written);
                step.written = last_written_;
            }
            if (i > 0 && cascades(step))
                return false;
            if (step.outcome.action == Action::inserted || step.outcome.action == Action::updated)
                independence.note_write(step.keyed(), step.matches, *step.written);
            return true;
        };
        size_t count =
            visit_catching_faults(0, steps_.size(), plan_step, [&](size_t i, ErrorData* fault) {
                steps_[i].outcome = {Action::rejected, {}, fault, call_.conflict};
            });
        blame_ = 0;
        return count;
    }

    bool cascades(const Step& step) const {
        return step.outcome.action == Action::updated &&
               step.written->overlaps(call_.table.cascading);
    }

    // Whether an update could collide with another of the set, or make room for it.
    bool must_keep_order(const Step& step) const {
        return step.written->overlaps(call_.request.otherwise_unique) ||
               !unforeseen_keys(call_.request, step.keyed(), *step.written).empty();
    }

    // The UPDATE itself locks each row and checks its version, which may be all that is needed.
    bool updates_lock_enough() const {
        return std::all_of(steps_.begin(), steps_.end(), [&](const Step& step) {
            return !is_matched(step) || step.is_confirmed ||
                   (step.outcome.action == Action::updated && !must_keep_order(step) &&
                    is_sole_match(call_, step.keyed(), *step.matches));
        });
    }

    // Locks the matched rows, and plans again for those that have changed. False if the new plan
    // does not fit the inserts that are already made.
    bool confirm_matches() {
        auto is_unconfirmed = [](const Step& step) {
            return is_matched(step) && !step.is_confirmed;
        };

        for (int round = 0; round < max_lock_rounds; round++) {
            Steps pending = where(is_unconfirmed);
            statements_.lock(pending);
            bool is_done = true;
            for (Step* step : pending) {
                step->is_confirmed = step->locked == step->matches->version &&
                                     is_sole_match(call_, step->keyed(), *step->matches);
                is_done &= step->is_confirmed;
            }
            if (is_done)
                return true;
            if (!look_again())
                return false;
        }
        return false;
    }

    bool look_again() {
        Steps doubtful = where([](const Step& step) {
            // Without a match it is new or rejected, and must not find the rows inserted since.
            return step.matches != nullptr && !step.is_confirmed;
        });
        std::span<const Match*> earlier = make_array<const Match*>(doubtful.size());
        for (size_t i = 0; i < doubtful.size(); i++)
            earlier[i] = is_matched(*doubtful[i]) ? doubtful[i]->matches : nullptr;
        statements_.look_up(doubtful, read_);

        for (size_t i = 0; i < doubtful.size(); i++) {
            Step& step = *doubtful[i];
            if (step.matches == nullptr)
                continue;
            step.is_confirmed =
                step.matches->next == nullptr && step.locked == step.matches->version;
            // Only a policy can keep a row that has not changed from being locked.
            if (call_.has_row_security && earlier[i] != nullptr &&
                earlier[i]->version == step.matches->version &&
                step.locked != step.matches->version)
                report_read_only_row(call_.table);
        }

        return plan() == steps_.size() &&
               std::none_of(doubtful.begin(), doubtful.end(), [](const Step* step) {
                   return step->outcome.action == Action::inserted;
               });
    }

    bool update() {
        for (Step& step : steps_)
            if (step.outcome.action == Action::updated && must_keep_order(step))
                step.outcome = update_row(call_, step.keyed(), *step.matches,
                                          {Action::updated, *step.written, step.outcome.row});

        return statements_.update(where([&](const Step& step) {
            return step.outcome.action == Action::updated && !must_keep_order(step);
        }));
    }

    Call& call_;
    const KeyFunctions& functions_;
    SetStatements statements_;
    Blame& blame_;
    std::span<Step> steps_; // in input order
    Vector<Step*> sorted_;  // those with a usable input
    ColumnSet read_;
    const ColumnSet* last_written_ = nullptr;
};

} // namespace

std::span<const Step> upsert_set(Call& call, const KeyFunctions& functions,
                                 std::span<const BatchRow> rows, SetHistory& history,
                                 Blame& blame) {
    return SetUpsert(call, functions, rows, blame).run(history);
}

} // namespace article_upsert
