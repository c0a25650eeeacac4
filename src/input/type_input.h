#pragma once

#include "catalog/table.h"

namespace article_upsert {

// This wraps a function that keeps state between calls, as those do that check a domain. After an
// error that state may refer to what the rollback has released, so the next call starts without it.
class StatefulFunction {
public:
    explicit StatefulFunction(FmgrInfo* function) : function_(function) {}

    template <typename Body>
    Datum call(Body body) {
        if (std::exchange(is_running_, true))
            forget_state();
        Datum result = body(function_);
        is_running_ = false;
        return result;
    }

private:
    void forget_state();

    FmgrInfo* function_;
    MemoryContext states_ = nullptr; // made after the first error
    bool is_running_ = false;
};

// This calls a type's input function.
class TypeInput {
public:
    explicit TypeInput(SqlType type);

    // A null pointer stands for NULL, which a domain may refuse.
    NullableDatum operator()(char* text);

private:
    int32 typmod_;
    Oid parameter_ = InvalidOid;
    StatefulFunction function_;
};

} // namespace article_upsert
