// The set-based statements of a batch.
#pragma once

#include "batch/batch_row.h"
#include "batch/key_functions.h"

namespace article_upsert {

// A row of a batch during one attempt to write it with others.
struct Step {
    const BatchRow* row = nullptr;
    Match* matches = nullptr;
    Row planned_row = {}; // the decision's row, before a write returned another
    std::optional<RowVersion> locked_version = std::nullopt;
    bool holds_sole_match = false; // its match is locked, and was the only one after that
    bool keeps_order = false;      // its update has to be made singly, in input order
    Decision decision = {};

    const KeyedRow& keyed() const { return row->keyed; }
};

using Steps = std::span<Step* const>;

// Steps are visited in key order but lie in input order, so each would miss the processor's cache.
// This asks for a step far ahead, and for what a nearer one points to.
inline Step& visit(Steps steps, size_t i) {
    constexpr size_t far_ahead = 18;
    constexpr size_t near_ahead = 12;
    if (i + far_ahead < steps.size()) {
        prefetch(&steps[i + far_ahead]->row);
        prefetch(&steps[i + far_ahead]->decision.write);
        prefetch(steps[i + near_ahead]->row);
        prefetch(steps[i + near_ahead]->matches);
    }
    return *steps[i];
}

template <typename Test>
Steps filter(Steps steps, Test test) {
    Vector<Step*> chosen;
    chosen.reserve(steps.size());
    for (size_t i = 0; i < steps.size(); i++)
        if (test(visit(steps, i)))
            chosen.push_back(steps[i]);
    return elements(chosen);
}

// Steps must come in the order of KeyFunctions::sort.
class SetStatements {
public:
    SetStatements(Call& call, const KeyFunctions& functions) : call_(call), functions_(functions) {}

    // Finds and locks the row of each step whose keys all match one, unless that means waiting.
    void lock_skip_locked(Steps steps, const ColumnSet& read);

    // Replaces the matches of each step, reading these columns.
    void look_up(Steps steps, const ColumnSet& read);

    // Locks each matched row. It is as it was seen if locked_version is then its version.
    void lock(Steps steps, Command command = Command::lock_no_key_update);

    // The same, but a row that has changed since it was seen is found by its keys and locked too.
    void lock_by_key(Steps steps, Command command);

    // These return false if a row was left out, because it was no longer as it was seen or because
    // of a trigger or policy. A row that cannot be addressed by its ctid must be locked already.
    bool insert(Steps steps, const ColumnSet& read);
    bool update(Steps steps, const ColumnSet& read);
    bool delete_rows(Steps steps);

private:
    using StepHandler = FunctionRef<void(Step&, const Fetched&)>;

    uint64 run(StatementKind kind, Steps steps, StepHandler on_row);
    uint64 run_by_keys(StatementKind kind, Steps steps, FunctionRef<KeySet(const Step&)> keys_of,
                       StepHandler on_row);
    Steps one_remote_set(Steps steps) const;

    Call& call_;
    const KeyFunctions& functions_;
};

} // namespace article_upsert
