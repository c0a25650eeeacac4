// The statements for one input, and what holds for a write however it is made.
#pragma once

#include "row/keyed_row.h"

namespace article_upsert {

// The rows that the keys match, or with a locking command those that match all of them. If a
// version is given, only at its ctid.
Match* select_rows(Call& call, const KeyedRow& keyed, Command command, const KeySet& keys,
                   const RowVersion* version = nullptr);

bool any_row_matches(Call& call, const KeyedRow& keyed);

// The next three carry out a decision, and correct it by what really happened.

// False if no row went in.
bool insert_row(Call& call, Decision& decision, Command command);

// The matched row must be locked. "read" comes from read_after_update. If there is a "version",
// it is set to the row's new one.
void update_row(Call& call, const KeyedRow& keyed, Decision& decision, const ColumnSet& read,
                std::optional<RowVersion>* version = nullptr);

// The matched row must be locked.
void delete_row(Call& call, const KeyedRow& keyed, Decision& decision);

// What a write has to return, because the caller needs it and it may differ from the decision.
ColumnSet read_after_insert(const Call& call);
ColumnSet read_after_update(const Call& call);

// RETURNING subjects a new row to the SELECT policies, which the caller may not have asked for.
inline bool can_read_inserted_rows(const Call& call) {
    return !call.has_row_security || !call.request.reported.empty();
}

// Makes the row that a write returned, in the columns "read", the row of its decision.
void take_returned_row(Call& call, Decision& decision, Row returned, const ColumnSet& read);

// The key, if any, that a statement needs to find a matched row again.
inline KeySet addressing_key(const Call& call, const Match& match) {
    bool needs_key = call.table.is_partitioned || !call.table.can.address_by_ctid;
    return needs_key && !match.keys.empty() ? KeySet::of(match.keys.first()) : KeySet();
}

[[noreturn]] void report_lost_row();
[[noreturn]] void report_read_only_row(const Table& table);

} // namespace article_upsert
