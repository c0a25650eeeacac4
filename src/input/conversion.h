#pragma once

#include "call/call.h"
#include "pg/errors.h"

namespace article_upsert {

// Turns values of one type into another, as an assignment would. Text goes through the target's
// input function, and so does the text of a type with no cast. It lasts for one call.
class Conversion {
public:
    Conversion(Oid source, int32 source_typmod, Oid target, int32 target_typmod);

    // The result may be the value itself.
    Value operator()(Value value);

private:
    Oid source_;
    int32 target_typmod_;
    FmgrInfo* input_ = nullptr;
    Oid input_parameter_ = InvalidOid;
    Expr* cast_ = nullptr;
    Evaluator* evaluator_ = nullptr;
};

// Calls convert for each of these columns, so that an error says which one it is about.
template <typename Convert>
void convert_columns(Call& call, const ColumnSet& columns, Convert convert) {
    auto show_column = [&] {
        errcontext("value for column \"%s\"", call.table.column_name(call.converting));
    };
    with_error_context(show_column, [&] {
        for (int column : columns)
            convert(call.converting = column);
    });
    call.converting = no_column;
}

} // namespace article_upsert
