#include "batch/batch_row.h"

#include "pg/errors.h"

namespace article_upsert {

bool is_row_fault(const ErrorData& error) {
    int category = ERRCODE_TO_CATEGORY(error.sqlerrcode);
    return category == ERRCODE_DATA_EXCEPTION ||
           category == ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION ||
           error.sqlerrcode == ERRCODE_RAISE_EXCEPTION;
}

size_t visit_catching_faults(size_t first, size_t end, FunctionRef<bool(size_t)> visit,
                             FunctionRef<void(size_t, ErrorData*)> on_fault) {
    size_t next = first;
    while (next < end) {
        ErrorData* fault = try_in_subtransaction(
            [&] {
                for (; next < end && visit(next); next++)
                    CHECK_FOR_INTERRUPTS();
                return true;
            },
            // Here, unlike in a trigger, an unknown column is a field of the row.
            [](const ErrorData& error) {
                return is_row_fault(error) || error.sqlerrcode == ERRCODE_UNDEFINED_COLUMN;
            });
        if (fault == nullptr)
            break;
        on_fault(next++, fault);
    }
    return next;
}

} // namespace article_upsert
