// The rows of a batch, and the errors that cost only one of them.
#pragma once

#include "row/row_statements.h"

namespace article_upsert {

struct BatchRow {
    int64 position; // in the input, from 1
    KeyedRow keyed = {};
    ErrorData* fault = nullptr; // why the input is unusable
};

// The position that the context of an error shows, or 0 while no one row is being worked on.
using Blame = int64;

// Whether a row failed for its own data.
bool is_row_fault(const ErrorData& error);

// Calls visit for first, first + 1 and so on while it returns true, and returns where it stopped.
// A row fault goes to on_fault instead of ending the loop. Visits must not write: those since the
// last fault share a subtransaction.
size_t visit_catching_faults(size_t first, size_t end, FunctionRef<bool(size_t)> visit,
                             FunctionRef<void(size_t, ErrorData*)> on_fault);

} // namespace article_upsert
