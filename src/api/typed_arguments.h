// The first two arguments of upsert and upsert_sync are known by their types.
#pragma once

#include "input/row_source.h"

namespace article_upsert {

// Returns the table whose row type the argument "target" has.
Oid target_table(FunctionCallInfo fcinfo);

// The argument "data" is one row, or else a batch.
struct Data {
    std::optional<RawRow> row = std::nullopt;
    RowSource* batch = nullptr;

    RowSource& source() const { return row ? *one_row_source(*row) : *batch; }
};

Data read_data(FunctionCallInfo fcinfo, const Options& options);

} // namespace article_upsert
