#include "write/bulk_call.h"

#include "pg/errors.h"

namespace article_upsert {

void RowErrorContext::during(FunctionRef<void()> body) {
    auto show_position = [&] {
        if (position_ != 0)
            errcontext("input row %lld of upsert into \"%s\"", static_cast<long long>(position_),
                       table_.name);
    };
    with_error_context(show_position, body);
}

size_t visit_catching_errors(QueryWatch& watch, size_t count, FunctionRef<bool(size_t)> visit,
                             FunctionRef<void(size_t, ErrorData*)> on_error) {
    size_t next = 0;
    while (next < count) {
        uint64 writes = watch.write_count();
        ErrorData* error = try_in_subtransaction(
            [&] {
                for (; next < count && visit(next); next++)
                    CHECK_FOR_INTERRUPTS();
                return watch.require_no_writes_since(writes);
            },
            [](const ErrorData& raised) { return !is_interruption(raised); });
        if (error == nullptr)
            break;
        watch.require_no_writes_since(writes);
        on_error(next++, error);
    }
    return next;
}

} // namespace article_upsert
