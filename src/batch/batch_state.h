#pragma once

#include "batch/batch_row.h"
#include "batch/key_functions.h"

namespace article_upsert {

// What the parts of a batch share. If the batch starts again after a deadlock, so does this.
struct BatchState {
    explicit BatchState(Call& call) : call(call) {}

    Call& call;
    KeyFunctions functions{call.request};
    QueryWatch watch{call.table.oid};
    RowErrorContext error_context{call.table};
};

} // namespace article_upsert
