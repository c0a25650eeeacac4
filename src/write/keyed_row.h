// An input with its search keys, and what to do about the rows that they find.
#pragma once

#include "call/call.h"

namespace article_upsert {

struct KeyedRow {
    InputRow input;
    SearchKeys search;
    NullableDatum routing_value = null_value; // if the table has one, but not in a sync's plan
};

// Refuses an input that is wrong whatever the table holds.
KeyedRow make_keyed_row(Call& call, InputRow input);

// Takes all that a lookup found. Raises every error that needs no write.
Decision decide(Call& call, const KeyedRow& keyed, const Match* matches);

// Completes the row as far as that can be known without a write: no trigger runs and no id is
// drawn.
void add_computed_values(Call& call, const InputRow& input, Decision& decision);

// Whether no second row can match, even once this one is locked.
inline bool is_sole_match(const Call& call, const KeyedRow& keyed, const Match& match) {
    return match.keys == keyed.search.used && call.request.single_row_keys.includes(match.keys);
}

// If another transaction moves a row to another partition while we wait for it, locking it fails
// with 40001, even at READ COMMITTED.
inline bool rows_can_move(const Call& call) {
    return call.table.is_partitioned && call.can_race && !IsolationUsesXactSnapshot();
}

// Whether Command::lock_skip_locked may come before any lookup: a row that matches all these keys
// then proves that there is no second one.
inline bool can_lock_at_once(const Call& call, const KeySet& keys) {
    return !rows_can_move(call) && call.request.single_row_keys.includes(keys);
}

} // namespace article_upsert
