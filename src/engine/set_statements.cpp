#include "engine/set_statements.h"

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
        for (Step* step : steps)
            (label_of(*step) == label ? group[members++] : rest[others++]) = step;
        run(label, group.first(members));
        steps = rest.first(others);
    }
}

// The keys that a statement compares.
struct Compared {
    KeySet keys;
    PartSet null_parts;

    Compared(const Call& call, const Step& step, const KeySet& compared)
        : keys(compared),
          null_parts(article_upsert::null_parts(call.request, step.sought().probe, compared)) {}

    bool operator==(const Compared&) const = default;

    StatementKind kind(Verb verb) const { return {verb, true, keys, null_parts}; }
};

uint64 run(Call& call, const StatementKind& kind, Steps steps, RowHandler on_row) {
    auto operands = [&](size_t position) {
        const Step& step = *steps[position];
        return Operands{step.outcome.row, step.sought().probe.parts,
                        step.matches != nullptr ? step.matches->version : RowVersion()};
    };
    return call.statements.run_set(kind, steps.size(), operands, on_row);
}

// A row that is found by its first key mostly matches the others too, which then need no lookup.
void look_up_key(Call& call, Steps steps, int key, const ColumnSet& read) {
    Vector<Step*> seeking;
    seeking.reserve(steps.size());
    for (Step* step : steps)
        if (step->sought().probe.sought.has(key) &&
            (step->matches == nullptr || !is_sole_match(call, step->sought(), *step->matches)))
            seeking.push_back(step);

    auto compared = [&](const Step& step) {
        const KeySet& sought = step.sought().probe.sought;
        return Compared(call, step, sought.first() == key ? sought : KeySet::of(key));
    };
    for_each_group(elements(seeking), compared, [&](const Compared& label, Steps group) {
        StatementKind kind = label.kind(Verb::look_up);
        kind.read = read;
        run(call, kind, group,
            [&](const Fetched& found) { add_match(group[found.position]->matches, found); });
    });
}

template <typename Run>
void for_each_addressing(Call& call, Steps steps, Verb verb, Run run_group) {
    auto compared = [&](const Step& step) {
        return Compared(call, step, addressing_key(call, *step.matches));
    };
    for_each_group(steps, compared,
                   [&](const Compared& label, Steps group) { run_group(label.kind(verb), group); });
}

ColumnSet written_by_any(Steps steps) {
    ColumnSet written;
    for (const Step* step : steps)
        written |= step->written;
    return written;
}

} // namespace

void look_up_set(Call& call, Steps steps, const ColumnSet& read) {
    for (Step* step : steps)
        step->matches = nullptr;
    in_one_snapshot([&] {
        for (int key = 0; key < std::ssize(call.request.keys()); key++)
            look_up_key(call, steps, key, read);
    });
}

void insert_set(Call& call, Steps steps) {
    // Leaving out a column that has no default is the same as writing its NULL.
    auto overridden = [&](const Step& step) { return step.written & call.table.with_default; };
    for_each_group(steps, overridden, [&](const ColumnSet& /*unused*/, Steps group) {
        StatementKind kind = {.verb = Verb::insert,
                              .for_set = true,
                              .written = written_by_any(group),
                              .read = call.request.reported};
        if (run(call, kind, group, [&](const Fetched& row) {
                group[row.position]->outcome.row = row.columns;
            }) != group.size())
            ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
                    errmsg("a trigger was added to table \"%s\" during the call", call.table.name));
    });
}

void lock_set(Call& call, Steps steps) {
    for_each_addressing(call, steps, Verb::lock, [&](const StatementKind& kind, Steps group) {
        run(call, kind, group, [&](const Fetched& row) {
            group[row.position]->locked = group[row.position]->matches->version;
        });
    });
}

bool update_set(Call& call, Steps steps) {
    uint64 updated = 0;
    for_each_addressing(call, steps, Verb::update, [&](StatementKind kind, Steps group) {
        // A row gets its own value back in a column that only others change.
        kind.written = written_by_any(group);
        kind.read = read_after_update(call);
        updated += run(call, kind, group,
                       [&](const Fetched& row) { group[row.position]->outcome.row = row.columns; });
    });
    return updated == steps.size();
}

} // namespace article_upsert
