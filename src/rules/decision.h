// What an input makes of a row: a new one, or the one that it matched.
#pragma once

#include "pg/evaluator.h"
#include "rules/match.h"

namespace article_upsert {

enum class Action : uint8 {
    inserted,
    updated,
    unchanged,
    stale,
    skipped,
    rejected,
};

inline constexpr std::array action_names = {"inserted", "updated", "unchanged",
                                            "stale",    "skipped", "rejected"};

inline const char* action_name(Action action) {
    return action_names[static_cast<size_t>(action)];
}

struct Decision {
    Action action;
    ColumnSet written;
    Row row; // as it is to stand, in the columns that were read or written
};

// Refuses an input that is wrong whatever the table holds.
void check_input(const Request& request, const InputRow& input);

// What an insert would put in a column that is not generated, its default included.
Value value_on_insert(const Request& request, Evaluator& evaluator, const InputRow& input,
                      int column);

Decision decide_insert(const Request& request, Evaluator& evaluator, const InputRow& input);

// Updated, unchanged or stale.
Decision decide_update(const Request& request, Evaluator& evaluator, const InputRow& input,
                       const Match& stored);

// A cheap forecast of whether decide_update would write one of these columns.
bool may_change(const Request& request, const InputRow& input, Row stored,
                const ColumnSet& columns);

} // namespace article_upsert
