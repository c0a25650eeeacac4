#pragma once

#include "input/type_input.h"
#include "input/type_shape.h"

namespace article_upsert {

// Turns JSON values into values of a column's type as jsonb_populate_record would, but for what
// vetting.h corrects. It lasts for one call, and keeps its state in the memory context in which it
// was made.
class JsonConversion {
public:
    JsonConversion(const char* column_name, SqlType target);

    // The value is a scalar or a packed container. The result is in the current memory context.
    NullableDatum operator()(const JsonbValue& value);

private:
    struct Populator;

    NullableDatum convert_elements(JsonbContainer* array);
    NullableDatum populate(const JsonbValue& value);

    MemoryContext context_ = CurrentMemoryContext;
    const char* column_name_;
    SqlType target_;
    TypeShape shape_;
    TypeInput input_;
    JsonConversion* element_ = nullptr; // these two are made on first use
    Populator* populator_ = nullptr;
};

} // namespace article_upsert
