// The arguments of the SQL functions.
#pragma once

#include "call/request_cache.h"

namespace article_upsert {

// Refuses SQL NULL.
Datum required_argument(FunctionCallInfo fcinfo, int number, const char* name,
                        const char* hint = nullptr);

// NULL for SQL NULL.
const char* optional_text_argument(FunctionCallInfo fcinfo, int number);

// The positions of the arguments of upsert_row, upsert_rows and upsert_from.
enum Argument : int {
    target_argument,
    input_argument,
    keys_argument,
    insert_only_argument,
    set_once_argument,
    merge_argument,
    merge_shallow_argument,
    touch_argument,
    version_argument,
    skip_nulls_argument,
    return_columns_argument,
    max_rejects_argument,
    order_by_argument,
};

// The keys and options of those functions as bytes, which is all that a repeated call needs.
std::string_view request_signature(FunctionCallInfo fcinfo);

const Request* resolve_arguments(FunctionCallInfo fcinfo, const Table& table);

} // namespace article_upsert
