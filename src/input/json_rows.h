// Rows from JSON objects.
#pragma once

#include "engine/batch.h"

namespace article_upsert {

// These refuse a document of another shape, with a hint at the usual cause.
void require_json_object(const JsonbValue& value);
void require_json_array(Jsonb* document);

class JsonRows {
public:
    JsonRows(const Request& request, bool skip_nulls);

    // The row is in the current memory context.
    Incoming convert(const JsonbValue& object);

    void offer_elements(Jsonb* array, RowSink sink);

private:
    const Request& request_;
    bool skip_nulls_;
    FmgrInfo* populate_record_;
    Datum blank_record_; // with no base record, absent fields would be checked against domains
    std::span<Datum> values_;
    std::span<bool> nulls_;
};

} // namespace article_upsert
