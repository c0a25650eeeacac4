// Outcomes as values of the type upsert_result.
#pragma once

#include "call/call.h"

namespace article_upsert {

// The calling function's result type. Its owner can alter it, so it is checked.
TupleDesc checked_result_type(FunctionCallInfo fcinfo);

class ResultPacker {
public:
    ResultPacker(const Request& request, TupleDesc type);

    HeapTuple pack(int64 position, const Outcome& outcome);

private:
    Value id(Row row);
    Value record(Row row);

    const Request& request_;
    TupleDesc type_;
    int id_column_;
    FmgrInfo id_output_ = {};
    FmgrInfo* to_jsonb_ = nullptr;
};

} // namespace article_upsert
