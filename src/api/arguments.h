#pragma once

#include "pg/row.h"

namespace article_upsert {

// Refuses SQL NULL.
inline Datum required_argument(FunctionCallInfo fcinfo, int number, const char* name,
                               const char* hint = nullptr) {
    if (PG_ARGISNULL(number))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg("argument \"%s\" must not be null", name),
                hint != nullptr ? errhint("%s", hint) : 0);
    return PG_GETARG_DATUM(number);
}

} // namespace article_upsert
