// These functions decide what an input does to the row that it matches, or if it matches none.
#pragma once

#include "rules/column_filter.h"
#include "rules/match.h"

namespace article_upsert {

// The action is what the caller is told.
enum class Action : uint8 {
    inserted,
    updated,
    deleted,
    unchanged,
    stale,
    skipped,
    unmatched,
    rejected,
};

inline constexpr std::array action_names = {"inserted", "updated", "deleted",   "unchanged",
                                            "stale",    "skipped", "unmatched", "rejected"};

inline const char* action_name(Action action) {
    return action_names[static_cast<size_t>(action)];
}

// The write is the statement that brings an action about. With soft_delete, any of them can be a
// delete.
enum class Write : uint8 {
    none,
    insert_row,
    update_row,
    delete_row,
    lock_row, // a sync changes only its children
};

// A decision says what is to become of one input and, once that is carried out, what became of it.
struct Decision {
    Action action = Action::rejected;
    Write write = Write::none;
    Row row = {}; // as it is to stand, in the columns that were read or written; empty if none is
    const Match* match = nullptr;     // the row before; several only for a key conflict
    const ErrorData* error = nullptr; // why the input is rejected
    ColumnSet written = {};
    uint32 changed_lists = 0; // has a bit for each list in option "children"

    static Decision rejection(const ErrorData* error, const Match* matches) {
        return {.action = Action::rejected, .match = matches, .error = error};
    }

    // Returns what has become of the input if a BEFORE ROW trigger has cancelled its write.
    Decision cancelled() const {
        return {Action::skipped, Write::none, match != nullptr ? match->row : Row(), match};
    }
};

// Returns less than zero if the input is older than the other row. Anything is newer than a NULL.
int compare_versions(const Request& request, Row input, Row other);

// Refuses an input that is wrong whatever the table holds.
void check_input(const Request& request, Evaluator& evaluator, const InputRow& input);

// Does the part of that which concerns the rule of one given column.
void check_for_rule(const Request& request, Evaluator& evaluator, const InputRow& input,
                    int column);

// Returns whether the input becomes a row if it matches none.
inline bool may_insert(const Request& request, const InputRow& input) {
    return input.deletes ? request.inserts_deletes() : request.inserts;
}

// Returns the input itself, or for a delete the same with the soft_delete column set.
InputRow input_to_insert(const Request& request, Evaluator& evaluator, const InputRow& input);

// Returns what an insert would put in a column that is not generated, its default included.
NullableDatum value_on_insert(const Request& request, Evaluator& evaluator, const InputRow& input,
                              int column);

// Takes the result of input_to_insert.
Decision decide_insert(const Request& request, Evaluator& evaluator, const InputRow& input);

Decision decide_on_match(const Request& request, Evaluator& evaluator, const ColumnFilter& only_if,
                         const InputRow& input, const Match& match);

// Makes an unchanged row an updated one, since its children have changed. It is written only if it
// has a column that follows changes. "now" is the row as it stands after the children's triggers.
void decide_touch(const Request& request, Evaluator& evaluator, const InputRow& input,
                  const Match& now, Decision& decision);

// Forecasts cheaply whether decide_on_match would write one of these columns.
bool may_change(const Request& request, const InputRow& input, Row stored,
                const ColumnSet& columns);

} // namespace article_upsert
