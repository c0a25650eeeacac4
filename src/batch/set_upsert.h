// One attempt to write consecutive rows of a batch with a few set-based statements.
#pragma once

#include "batch/key_functions.h"
#include "batch/set_statements.h"

namespace article_upsert {

// What earlier sets, and earlier attempts at this one, have shown.
struct SetHistory {
    bool expects_few_writes = false;
    bool met_other_writer = false;
    size_t planned_inserts = 0; // by the latest attempt
    bool collided = false;      // in a unique index, in the latest attempt
};

// Writes as many of the first rows as are independent, and returns a step for each, in order.
// Nothing means that the attempt must be rolled back, as it must after an error.
std::span<const Step> upsert_set(Call& call, const KeyFunctions& functions,
                                 std::span<const BatchRow> rows, SetHistory& history, Blame& blame);

} // namespace article_upsert
