// A batch as a whole: reads it in chunks of bounded size, and runs it again after a deadlock.
#pragma once

#include "batch/tally.h"

namespace article_upsert {

// Is offered some further rows, of which "convert" types the one at the given index. The result
// must be in the memory context that is current then. All rows are written when the last offer
// returns.
using RowSink =
    FunctionRef<void(size_t count, FunctionRef<InputRow(size_t)> convert, bool is_last)>;

// Offers the whole input, from its start, and may be asked to do so again.
using RowSource = FunctionRef<void(RowSink)>;

// How many rows a source should offer at a time.
inline constexpr size_t rows_per_offer = 128;

// "forget_outcomes" is called when those handled so far have been rolled back.
void upsert_batch(Call& call, RowSource source, int64 max_rejects, OutcomeHandler on_outcome,
                  FunctionRef<void()> forget_outcomes);

} // namespace article_upsert
