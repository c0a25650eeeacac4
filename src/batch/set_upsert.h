// One attempt to write consecutive rows of a batch with a few set-based statements.
#pragma once

#include "batch/batch_row.h"
#include "write/set_statements.h"

namespace article_upsert {

// What earlier sets, and earlier attempts at this one, have shown.
struct SetHistory {
    size_t collisions = 0; // attempts that ended in a unique violation
    size_t other_failures = 0;
    bool expects_few_writes = false;
    bool met_other_writer = false;
    bool met_meddling_trigger = false; // one cancelled a write, or changed a unique value
    size_t planned_inserts = 0;        // counts those of the latest attempt
    bool collided = false;             // the latest attempt ended in a unique violation

    bool operator==(const SetHistory&) const = default;
};

// Writes as many of the first rows as are independent, and returns a member for each, in order.
// Nothing means that the attempt must be rolled back, as it must after an error.
std::span<const SetMember> upsert_set(BulkCall& batch, std::span<const BatchRow> rows,
                                      SetHistory& history);

} // namespace article_upsert
