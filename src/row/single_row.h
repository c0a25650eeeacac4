// The locking protocol for one row, which also defines the right result of a batch.
#pragma once

#include "write/keyed_row.h"

namespace article_upsert {

// What a batch and the protocol tell each other about one row.
struct RowState {
    bool in_batch = false;
    // Where the row was last written, if the batch keeps track; an update sets it anew. Looking
    // there first avoids the index, which leads through every version that we have made of the row.
    std::optional<RowVersion>* last_version = nullptr;
    // What the keys were last seen to match. After an error, these are the rows that it is about.
    const Match* matches = nullptr;
};

Decision upsert_one(Call& call, const KeyedRow& keyed, RowState& state);

inline Decision upsert_one(Call& call, const InputRow& input) {
    RowState state;
    return upsert_one(call, make_keyed_row(call, input), state);
}

// One attempt of upsert_one, in the caller's subtransaction instead of its own. If it returns
// nothing or fails, the caller must roll back, and only upsert_one can then give the result.
std::optional<Decision> try_upsert_one(Call& call, const KeyedRow& keyed, RowState& state);

} // namespace article_upsert
