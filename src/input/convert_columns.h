#pragma once

#include "call/call.h"
#include "pg/errors.h"

namespace article_upsert {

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
