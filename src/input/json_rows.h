// Rows from JSON objects.
#pragma once

#include "batch/batch.h"
#include "input/json_conversion.h"

namespace article_upsert {

// These refuse a document of another shape, with a hint at the usual cause.
void require_json_object(const JsonbValue& value);
void require_json_array(Jsonb* document);

class JsonRows {
public:
    JsonRows(Call& call, bool skip_nulls)
        : call_(call), skip_nulls_(skip_nulls),
          conversions_(make_array<JsonConversion*>(call.table.width())) {}

    // The row is in the current memory context.
    InputRow convert(const JsonbValue& object);

    void offer_elements(Jsonb* array, RowSink sink);

private:
    Value read_field(const JsonbValue& value, int column);

    MemoryContext context_ = CurrentMemoryContext;
    Call& call_;
    bool skip_nulls_;
    std::span<JsonConversion*> conversions_; // by column, made on first use
};

} // namespace article_upsert
