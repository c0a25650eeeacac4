// The statements for one input, and the rules that hold for a write however it is made.
#pragma once

#include "call/call.h"

namespace article_upsert {

// An input that passed check_input, with its keys.
struct KeyedRow {
    InputRow input;
    SearchKeys search;
    Value routing_value = null_value; // if the table has a routing column
};

KeyedRow make_keyed_row(Call& call, const InputRow& input);

// The rows that the keys match, or with a locking command those that match all of them, at the
// given place if there is one.
Match* select_rows(Call& call, const KeyedRow& keyed, Command command, const KeySet& keys,
                   const RowVersion* place = nullptr);

bool any_row_matches(Call& call, const KeyedRow& keyed);

// Whether no second row can match, even once this one is locked.
bool is_sole_match(const Call& call, const KeyedRow& keyed, const Match& match);

// Locking a row that has just left its partition fails, even at READ COMMITTED.
inline bool rows_can_move(const Call& call) {
    return call.table.is_partitioned && call.can_race && !IsolationUsesXactSnapshot();
}

// Whether Command::lock_skip_locked may come before any lookup: a row that matches all these keys
// then proves that there is no second one.
inline bool can_lock_at_once(const Call& call, const KeySet& keys) {
    return !rows_can_move(call) && call.request.single_row_keys.includes(keys);
}

// What to do about the rows that a lookup found. Raises every error that needs no write.
Decision decide(Call& call, const KeyedRow& keyed, const Match* matches);

// Nothing if no row went in.
std::optional<Outcome> insert_row(Call& call, const Decision& decision, Command command);

// Carries out a decision about a row that is locked.
Outcome update_row(Call& call, const KeyedRow& keyed, const Match& locked,
                   const Decision& decision);

// The key, if any, that a statement needs to find a matched row again.
inline KeySet addressing_key(const Call& call, const Match& match) {
    return call.table.is_partitioned || !call.table.can.address_by_ctid
               ? KeySet::of(match.keys.first())
               : KeySet();
}

// What an update has to return, because it may differ from what was decided.
ColumnSet read_after_update(const Call& call);

[[noreturn]] void report_read_only_row(const Table& table);

} // namespace article_upsert
