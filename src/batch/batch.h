// A batch as a whole: writes it chunk by chunk, and runs it again after a deadlock.
#pragma once

#include "batch/batch_row.h"
#include "input/row_source.h"

namespace article_upsert {

// "may_hold_rows" comes from transaction_may_hold_rows. "forget_results" is called when those
// handled so far have been rolled back.
void upsert_batch(Call& call, RowSource& source, bool may_hold_rows, ResultHandler on_result,
                  FunctionRef<void()> forget_results);

} // namespace article_upsert
