// The set-based statements of a batch. Each works through its rows in the order given.
#pragma once

#include "engine/batch_row.h"

namespace article_upsert {

// A row of a batch during one attempt to write it with others.
struct Step {
    const BatchRow* row = nullptr;
    Match* matches = nullptr;
    ColumnSet written = {};
    Outcome outcome = {Action::rejected}; // its row is as decided until it is written
    std::optional<RowVersion> locked = std::nullopt;
    bool is_confirmed = false; // its match is locked, and known to be the only one

    const Sought& sought() const { return row->sought; }
};

using Steps = std::span<Step* const>;

// Replaces the matches of each step, reading these columns.
void look_up_set(Call& call, Steps steps, const ColumnSet& read);

void insert_set(Call& call, Steps steps);

// Waits for each matched row, and sets "locked" where it is still the version that was seen.
void lock_set(Call& call, Steps steps);

// False if a row was no longer the version that was seen. The others are updated even then.
bool update_set(Call& call, Steps steps);

} // namespace article_upsert
