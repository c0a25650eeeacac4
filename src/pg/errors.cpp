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

ErrorData* catch_error(FunctionRef<void()> body) {
    auto run = [&] {
        body();
        return true;
    };
    return try_in_subtransaction(run,
                                 [](const ErrorData& error) { return !is_interruption(error); });
}

bool is_row_fault(const ErrorData& error) {
    int category = ERRCODE_TO_CATEGORY(error.sqlerrcode);
    return category == ERRCODE_DATA_EXCEPTION ||
           category == ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION ||
           error.sqlerrcode == ERRCODE_RAISE_EXCEPTION;
}

bool is_interruption(const ErrorData& error) {
    constexpr std::array categories = {ERRCODE_CONNECTION_EXCEPTION, ERRCODE_TRANSACTION_ROLLBACK,
                                       ERRCODE_INSUFFICIENT_RESOURCES,
                                       ERRCODE_OPERATOR_INTERVENTION, ERRCODE_SYSTEM_ERROR};
    constexpr std::array codes = {ERRCODE_STATEMENT_TOO_COMPLEX, ERRCODE_LOCK_NOT_AVAILABLE,
                                  ERRCODE_DATA_CORRUPTED, ERRCODE_INDEX_CORRUPTED};
    return std::count(categories.begin(), categories.end(), ERRCODE_TO_CATEGORY(error.sqlerrcode)) +
               std::count(codes.begin(), codes.end(), error.sqlerrcode) >
           0;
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

void amend_errors(FunctionRef<void()> body, FunctionRef<void(ErrorData&)> amend) {
    MemoryContext context = CurrentMemoryContext;
    PG_TRY();
    { body(); }
    PG_CATCH();
    {
        MemoryContextSwitchTo(context);
        ErrorData* error = CopyErrorData();
        FlushErrorState();
        amend(*error);
        ReThrowError(error);
    }
    PG_END_TRY();
}

void watch_for_trigger_errors(bool& in_trigger, FunctionRef<void()> body) {
    auto depth = [] { return DatumGetInt32(OidFunctionCall0(F_PG_TRIGGER_DEPTH)); };
    int32 outside = depth();
    with_error_context([&] { in_trigger = depth() > outside; }, body);
}

} // namespace article_upsert
