#include "batch/set_statements.h"

#include "row/row_statements.h"
#include "statements/remote.h"

namespace article_upsert {
namespace {

// Calls run for each group of steps with the same label, keeping their order.
template <typename LabelOf, typename Run>
void for_each_group(Steps steps, LabelOf label_of, Run run) {
    std::span<Step*> rest = make_array<Step*>(steps.size());
    std::span<Step*> group = make_array<Step*>(steps.size());
    while (!steps.empty()) {
        CHECK_FOR_INTERRUPTS();
        auto label = label_of(*steps.front());
        size_t members = 0;
        size_t others = 0;
        for (size_t i = 0; i < steps.size(); i++) {
            Step& step = visit(steps, i);
            (label_of(step) == label ? group[members++] : rest[others++]) = &step;
        }
        run(label, group.first(members));
        steps = rest.first(others);
    }
}

// The keys that a statement compares.
struct Compared {
    KeySet keys;
    PartSet null_parts;

    bool operator==(const Compared&) const = default;
};

ColumnSet written_by_any(Steps steps) {
    ColumnSet written;
    for (const Step* step : steps)
        written |= step->decision.written;
    return written;
}

KeySet used_keys(const Step& step) {
    return step.keyed().search.used;
}

} // namespace

uint64 SetStatements::run(StatementKind kind, Steps steps, StepHandler on_row) {
    kind.for_set = true;
    uint64 processed = 0;
    while (!steps.empty()) {
        Steps set = call_.table.can.read_tuplestores ? steps : one_remote_set(steps);
        kind.listed_rows = call_.table.can.read_tuplestores ? 0 : set.size();
        auto operands = [&](size_t position) {
            const Step& step = visit(set, position);
            return Operands{step.decision.row, step.keyed().search.parts,
                            step.matches != nullptr ? &step.matches->version : nullptr,
                            &step.decision.written};
        };
        processed += call_.statements.run_set(kind, set.size(), operands, [&](const Fetched& row) {
            on_row(visit(set, row.position), row);
        });
        steps = steps.subspan(set.size());
    }
    return processed;
}

// The first steps, as far as they belong to one shard.
Steps SetStatements::one_remote_set(Steps steps) const {
    size_t limit =
        std::min(steps.size(),
                 max_remote_rows(call_.table.width() + call_.request.searchable().part_count + 1));
    size_t count = 1;
    while (count < limit &&
           functions_.compare_shards(steps[0]->keyed(), steps[count]->keyed()) == 0)
        count++;
    return steps.first(count);
}

uint64 SetStatements::run_by_keys(StatementKind kind, Steps steps,
                                  FunctionRef<KeySet(const Step&)> keys_of, StepHandler on_row) {
    auto compared = [&](const Step& step) {
        KeySet keys = keys_of(step);
        return Compared{keys, null_parts(call_.request, step.keyed().search, keys)};
    };
    uint64 processed = 0;
    for_each_group(steps, compared, [&](const Compared& label, Steps group) {
        kind.keys = label.keys;
        kind.null_parts = label.null_parts;
        if (kind.command == Command::update)
            kind.written = written_by_any(group);
        processed += run(kind, group, on_row);
    });
    return processed;
}

void SetStatements::lock_skip_locked(Steps steps, const ColumnSet& read) {
    auto may_try = [&](const Step& step) {
        return !used_keys(step).empty() && can_lock_at_once(call_, used_keys(step));
    };
    run_by_keys({.command = Command::lock_skip_locked, .read = read}, filter(steps, may_try),
                &used_keys, [](Step& step, const Fetched& found) {
                    add_match(step.matches, found);
                    step.matches->keys = used_keys(step);
                    step.holds_sole_match = true;
                });
}

void SetStatements::look_up(Steps steps, const ColumnSet& read) {
    for (Step* step : steps)
        step->matches = nullptr;
    auto keep_match = [](Step& step, const Fetched& found) { add_match(step.matches, found); };

    if (!call_.table.can.share_snapshots) {
        run_by_keys({.command = Command::look_up, .read = read},
                    filter(steps, [&](const Step& step) { return !used_keys(step).empty(); }),
                    &used_keys, keep_match);
        return;
    }

    // A row that is found by its first key mostly matches the others, which then need no lookup.
    in_one_snapshot([&] {
        for (int key = 0; key < std::ssize(call_.request.keys()); key++) {
            auto needs_lookup = [&](const Step& step) {
                return step.keyed().search.used.has(key) &&
                       (step.matches == nullptr ||
                        !is_sole_match(call_, step.keyed(), *step.matches));
            };
            auto keys_of = [&](const Step& step) {
                const KeySet& keyed = step.keyed().search.used;
                return keyed.first() == key ? keyed : KeySet::of(key);
            };
            run_by_keys({.command = Command::look_up_by_first_key, .read = read},
                        filter(steps, needs_lookup), keys_of, keep_match);
        }
    });
}

bool SetStatements::insert(Steps steps, const ColumnSet& read) {
    // Returned rows are paired with steps by their order, which is wrong if one was left out.
    Vector<std::pair<Step*, Row>> returned;
    returned.reserve(read.empty() ? 0 : steps.size());
    auto keep_row = [&](Step& step, const Fetched& row) {
        returned.emplace_back(&step, row.columns);
    };
    // Leaving out a column that has no default is the same as writing its NULL.
    // A default has to be drawn where the rows are, so another node needs a statement for each
    // shape.
    auto overridden = [&](const Step& step) {
        return call_.table.can.execute_locally ? ColumnSet()
                                               : step.decision.written & call_.table.with_default;
    };
    uint64 inserted = 0;
    for_each_group(steps, overridden, [&](const ColumnSet& /*unused*/, Steps group) {
        StatementKind kind = {
            .command = Command::insert, .written = written_by_any(group), .read = read};
        ColumnSet optional = kind.written & call_.table.with_default;
        for (const Step* step : group)
            if (!step->decision.written.includes(optional))
                kind.defaulted |= optional - step->decision.written;
        inserted += run(kind, group, keep_row);
    });
    if (inserted != steps.size())
        return false;
    for (auto [step, row] : returned)
        take_returned_row(call_, step->decision, row, read);
    return true;
}

void SetStatements::lock(Steps steps, Command command) {
    run_by_keys(
        {.command = command, .at_ctid = true}, steps,
        [&](const Step& step) { return addressing_key(call_, *step.matches); },
        [](Step& step, const Fetched& row) { step.locked_version = row.version; });
}

void SetStatements::lock_by_key(Steps steps, Command command) {
    run_by_keys(
        {.command = command}, steps, [](const Step& step) { return step.matches->keys; },
        [](Step& step, const Fetched& row) { step.locked_version = row.version; });
}

// A row gets its own value back in a column that only others change. A trigger on UPDATE OF that
// column would fire for it, so rows that differ in those go in separate statements.
bool SetStatements::update(Steps steps, const ColumnSet& read) {
    auto keep_row = [&](Step& step, const Fetched& row) {
        take_returned_row(call_, step.decision, row.columns, read);
    };
    auto update_group = [&](Steps group) {
        return run_by_keys(
            {.command = Command::update, .read = read}, group,
            [&](const Step& step) { return addressing_key(call_, *step.matches); }, keep_row);
    };
    if (call_.table.update_of.empty())
        return update_group(steps) == steps.size();

    uint64 updated = 0;
    for_each_group(
        steps, [&](const Step& step) { return step.decision.written & call_.table.update_of; },
        [&](const ColumnSet& /*unused*/, Steps group) { updated += update_group(group); });
    return updated == steps.size();
}

bool SetStatements::delete_rows(Steps steps) {
    return run_by_keys(
               {.command = Command::delete_row}, steps,
               [&](const Step& step) { return addressing_key(call_, *step.matches); },
               [](Step& /*unused*/, const Fetched& /*unused*/) {}) == steps.size();
}

} // namespace article_upsert
