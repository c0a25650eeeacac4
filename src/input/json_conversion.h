#pragma once

#include "catalog/table.h"

namespace article_upsert {

// Turns JSON values into values of a column's type. It lasts for one call, and keeps its state in
// the memory context in which it was made.
class JsonConversion {
public:
    JsonConversion(const char* column_name, SqlType target);

    // The value is a scalar or a packed container. The result is in the current memory context.
    Value operator()(const JsonbValue& value);

private:
    const char* column_name_;
    TupleDesc record_type_;
    FmgrInfo* populate_;
    Datum blank_record_;
};

} // namespace article_upsert
