// A sync as a whole: makes the rows in scope those of the input.
//
// It reads the input (feed.h) and the scope (stored_rows.h), and drops the pairs that agree
// (comparison.h). It matches what is left (matching.h), decides each change (plan.h), puts the
// changes in order (dependencies.h, schedule.h) and makes them (writer.h). If anything else has
// written to the table meanwhile, it checks the result (result_check.h).
#pragma once

#include "call/call.h"
#include "input/row_source.h"

namespace article_upsert {

// Makes the tuple for one result. The position is 0 for a row that no input stands for.
using ResultPacker = FunctionRef<HeapTuple(int64 position, const Decision&, const RawRow* input)>;

// Is given those tuples in their order, once nothing can be rolled back.
using ResultEmitter = FunctionRef<void(HeapTuple)>;

void sync_table(Call& call, RowSource& source, ResultPacker pack, ResultEmitter emit);

} // namespace article_upsert
