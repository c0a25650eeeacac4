#include "sync/careful_writer.h"

#include "pg/errors.h"
#include "write/failure.h"
#include "write/window.h"
#include "write/row_statements.h"
#include "sync/result_check.h"

namespace article_upsert {
namespace {

// A plan knows nothing of exclusion constraints, or of values that triggers compute. So a write
// that meets another row is tried again after the others, which can take quadratic time.
constexpr size_t max_postponed = 10'000;
constexpr size_t max_postponed_attempts = 200'000;

bool may_depend_on_order(const ErrorData& error) {
    return error.sqlerrcode == ERRCODE_UNIQUE_VIOLATION ||
           error.sqlerrcode == ERRCODE_EXCLUSION_VIOLATION ||
           error.sqlerrcode == ERRCODE_FOREIGN_KEY_VIOLATION ||
           error.sqlerrcode == ERRCODE_RESTRICT_VIOLATION;
}

// Returns the first units that have no more than so many writes, and at least one.
ScheduledWrites first_units(ScheduledWrites writes, size_t window) {
    size_t size = std::min(window, writes.size());
    while (size > 0 && size < writes.size() && writes[size].continues_unit)
        size--;
    return size > 0 ? writes.first(size) : first_unit(writes);
}

} // namespace

bool RaceHistory::allows_new_plan(int64 position, const RowVersion& obstacle) {
    auto race = std::find_if(races_.begin(), races_.end(),
                             [&](const Race& known) { return known.position == position; });
    if (race == races_.end()) {
        races_.push_back({position, obstacle, 1});
        return true;
    }
    return std::exchange(race->obstacle, obstacle) != obstacle &&
           ++race->count <= limits::plans_for_one_input;
}

bool CarefulWriter::write() {
    return write_in_windows() && write_postponed();
}

bool CarefulWriter::write_in_windows() {
    ScheduledWrites rest = plan_.writes();
    Window window(1);
    Outcome outcome = Outcome::written;

    auto write_some = [&] {
        ScheduledWrites writes = first_units(rest, window.size());
        if (writes.size() == first_unit(rest).size()) {
            // Only another write could clear the way for this one.
            bool has_others = writes.size() < rest.size() || !postponed_.empty();
            outcome = write_unit(writes, has_others && postponed_.size() < max_postponed);
            window.adapt(writes.size(), outcome == Outcome::written ? writes.size() : 0);
        } else {
            bool is_written = write_together(writes);
            window.adapt(writes.size(), is_written ? writes.size() : 0);
            if (!is_written)
                return true;
        }
        rest = rest.subspan(writes.size());
        sync_.tally.report_stage(rest.data() - plan_.writes().data(), "writing");
        return outcome != Outcome::lost_race && !rest.empty();
    };
    sync_.repeat(write_some);
    return outcome != Outcome::lost_race;
}

bool CarefulWriter::write_together(ScheduledWrites writes) {
    bool is_written = false;
    OtherWrites before = sync_.watch.other_writes;
    ErrorData* error = try_in_subtransaction(
        [&] { return is_written = writer_.write(writes); },
        [&](const ErrorData& raised) { return can_narrow(classify_failure(sync_.call, raised)); });
    if (error == nullptr && is_written)
        return true;
    sync_.watch.other_writes = before;
    return false;
}

// Each pass goes the other way, as neighbours in key order mostly wait for each other. Once a pass
// gets nothing written, the next one rejects.
bool CarefulWriter::write_postponed() {
    size_t attempts = 0;
    bool may_postpone = true;
    Outcome outcome = Outcome::written;
    Vector<ScheduledWrites> units;

    while (!postponed_.empty() && outcome != Outcome::lost_race) {
        units.swap(postponed_);
        size_t count = units.size();
        // The first write to fail is the likeliest cause of the other failures.
        if (!may_postpone)
            std::sort(units.begin(), units.end(),
                      [](ScheduledWrites a, ScheduledWrites b) { return a.data() > b.data(); });
        sync_.repeat([&] {
            outcome = write_unit(units.back(), may_postpone);
            units.pop_back();
            return outcome != Outcome::lost_race && !units.empty();
        });
        attempts += count;
        may_postpone = postponed_.size() < count && attempts < max_postponed_attempts;
    }
    return outcome != Outcome::lost_race;
}

CarefulWriter::Outcome CarefulWriter::write_unit(ScheduledWrites unit, bool may_postpone) {
    ErrorData* error = nullptr;
    bool came_from_trigger = false;
    Obstacle obstacle = Obstacle::none_in_sight;
    OtherWrites before = sync_.watch.other_writes;
    int attempts = sync_.call.can_race ? limits::unexplained_in_key : 1;
    while (attempts-- > 0 && obstacle == Obstacle::none_in_sight) {
        error = catch_error([&] {
            watch_for_trigger_errors(came_from_trigger, [&] { writer_.write_singly(unit); });
        });
        sync_.error_context.clear();
        if (error == nullptr)
            return Outcome::written;
        sync_.watch.other_writes = before;
        if (error->sqlerrcode != ERRCODE_UNIQUE_VIOLATION || fault_path(*error) != nullptr)
            break;

        sync_.for_each_number(static_cast<int32>(unit.size()), "checking a cycle", [&](int32 i) {
            obstacle = std::max(obstacle, find_obstacle(unit[i].change));
        });
    }
    if (obstacle == Obstacle::new_row)
        return Outcome::lost_race;

    if (!can_reject(classify_failure(sync_.call, *error)))
        ReThrowError(error);
    if (may_postpone && may_depend_on_order(*error)) {
        postponed_.push_back(unit);
        return Outcome::postponed;
    }
    sync_.for_each_number(static_cast<int32>(unit.size()), "rejecting a cycle", [&](int32 i) {
        if (obstacle == Obstacle::none_in_sight)
            refuse_rewritten_key(unit[i].change, *error, came_from_trigger);
        if (!unit[i].parks)
            plan_.reject(unit[i].change, error);
    });
    return Outcome::rejected;
}

// Another transaction may have given one of our values to a row after the plan read the table. If
// that row is in scope, the next plan will update or delete it.
CarefulWriter::Obstacle CarefulWriter::find_obstacle(int32 change) {
    Call& call = sync_.call;
    const SetMember& member = *plan_.load(change);
    const Decision& decision = member.decision;
    SearchKeys wanted = {.parts = sync_.make_parts()};
    for (int key : sync_.keys.unique)
        if ((decision.write == Write::insert_row ||
             decision.written.overlaps(sync_.key(key).reach)) &&
            sync_.entry_after(key, member.keyed().input, decision, wanted.parts))
            wanted.used.add(key);

    Obstacle obstacle = Obstacle::none_in_sight;
    auto judge = [&](const Fetched& row) {
        bool is_new = sync_.scope.holds(row.columns) && plan_.stored().may_be_newer(row.version) &&
                      races_.allows_new_plan(member.input->position, row.version);
        obstacle = std::max(obstacle, is_new ? Obstacle::new_row : Obstacle::known_row);
    };
    in_one_snapshot([&] {
        for (int key : wanted.used)
            call.statements.run({.command = Command::scan,
                                 .keys = KeySet::of(key),
                                 .null_parts = null_parts(call.request, wanted, KeySet::of(key)),
                                 .read = sync_.keys.scope_columns},
                                {.key_parts = wanted.parts}, judge);
    });

    // The transaction's snapshot hides that row from every plan.
    if (obstacle == Obstacle::none_in_sight && IsolationUsesXactSnapshot() &&
        is_taken_since_snapshot(call, wanted, wanted.used))
        report_concurrent_update();
    return obstacle;
}

// The input has collided in a key whose value no row has, so a trigger has changed that value. The
// row in the way is then the input's own, and the sync has taken it for missing.
void CarefulWriter::refuse_rewritten_key(int32 change, const ErrorData& error,
                                         bool came_from_trigger) {
    // A policy may just as well hide the row, which is then not deleted.
    bool may_be_rewritten = sync_.table.rewrites_rows || came_from_trigger;
    bool may_be_hidden =
        sync_.call.has_row_security && !(may_be_rewritten && sync_.request.soft_delete.is_used());
    if (error.sqlerrcode != ERRCODE_UNIQUE_VIOLATION || fault_path(error) != nullptr ||
        may_be_hidden || !plan_.deletes_rows() || plan_.write_of(change) != Write::insert_row)
        return;

    const Input& input = *plan_.load(change)->input;
    if (const Key* key = violated_key(sync_.request, input.keyed.search.used, error)) {
        sync_.error_context.set(input.position);
        report_unfound_row(sync_.table, search_label(sync_.table, *key, input.keyed.search.parts));
    }
}

} // namespace article_upsert
