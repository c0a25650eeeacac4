// The statements for one input, and what holds for a write however it is made.
#pragma once

#include "write/keyed_row.h"

namespace article_upsert {

// The rows that the keys match, or with a locking command those that match all of them. If a
// version is given, only at its ctid.
Match* select_rows(Call& call, const KeyedRow& keyed, Command command, const KeySet& keys,
                   const RowVersion* version = nullptr);

bool any_row_matches(Call& call, const KeyedRow& keyed);

// Whether another transaction has given one of these key values to a row, and committed since this
// transaction took its snapshot. Only then can it help to run the transaction again.
bool is_taken_since_snapshot(Call& call, const SearchKeys& search, const KeySet& keys);

// Makes the write of a decision, and corrects the decision by what really happened. A matched row
// must be locked. The columns "read" come back from the write. If there is a "version", an update
// sets it to the row's new one.
void carry_out(Call& call, const KeyedRow& keyed, Decision& decision, const ColumnSet& read,
               std::optional<RowVersion>* version = nullptr);

// Makes an insert, unless that means a collision. Returns whether the row went in.
bool insert_unless_taken(Call& call, Decision& decision);

// Returns the columns that a write has to read back, because the caller needs them and they may
// differ from the decision.
ColumnSet read_after(const Call& call, Write write);

// RETURNING subjects a new row to the SELECT policies, which the caller may not have asked for.
inline bool can_read_inserted_rows(const Call& call) {
    return !call.has_row_security || !call.request.reported.empty();
}

// Makes the row that a write returned, in the columns "read", the row of its decision.
void take_returned_row(Call& call, Decision& decision, Row returned, const ColumnSet& read);

// Whether another transaction made this version of a row after the snapshot was taken.
inline bool is_newer(const RowVersion& version, Snapshot snapshot) {
    return TransactionIdIsNormal(version.xmin) &&
           !TransactionIdIsCurrentTransactionId(version.xmin) &&
           XidInMVCCSnapshot(version.xmin, snapshot);
}

// The key, if any, that a statement needs to find a matched row again.
inline KeySet addressing_key(const Call& call, const Match& match) {
    bool needs_key = call.table.is_partitioned || !call.table.can.address_by_ctid;
    return needs_key && !match.keys.empty() ? KeySet::of(match.keys.first()) : KeySet();
}

} // namespace article_upsert
