#include "pg/errors.h"

namespace article_upsert {

ErrorData* try_in_subtransaction(FunctionRef<bool()> body,
                                 FunctionRef<bool(const ErrorData&)> expected) {
    MemoryContext context = CurrentMemoryContext;
    ResourceOwner owner = CurrentResourceOwner;
    ErrorData* volatile error = nullptr;

    BeginInternalSubTransaction(nullptr);
    MemoryContextSwitchTo(context);
    PG_TRY();
    {
        if (body())
            ReleaseCurrentSubTransaction();
        else
            RollbackAndReleaseCurrentSubTransaction();
    }
    PG_CATCH();
    {
        MemoryContextSwitchTo(context);
        error = CopyErrorData();
        FlushErrorState();
        RollbackAndReleaseCurrentSubTransaction();
    }
    PG_END_TRY();
    MemoryContextSwitchTo(context);
    CurrentResourceOwner = owner;

    if (error != nullptr && (error->sqlerrcode == ERRCODE_QUERY_CANCELED || !expected(*error)))
        ReThrowError(error);
    return error;
}

void while_counted(int& users, FunctionRef<void()> body) {
    users++;
    PG_TRY();
    { body(); }
    PG_FINALLY();
    { users--; }
    PG_END_TRY();
}

void with_error_context(FunctionRef<void()> on_report, FunctionRef<void()> body) {
    ErrorContextCallback callback = {
        .previous = error_context_stack,
        .callback = [](void* argument) { (*static_cast<FunctionRef<void()>*>(argument))(); },
        .arg = &on_report,
    };
    error_context_stack = &callback;
    body();
    error_context_stack = callback.previous;
}

void watch_for_trigger_errors(bool& in_trigger, FunctionRef<void()> body) {
    auto depth = [] { return DatumGetInt32(OidFunctionCall0(F_PG_TRIGGER_DEPTH)); };
    int32 outside = depth();
    with_error_context([&] { in_trigger = depth() > outside; }, body);
}

} // namespace article_upsert
