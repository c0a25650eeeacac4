// Rows from a table or view.
#pragma once

#include "batch/batch.h"

namespace article_upsert {

struct SourceSpec {
    Oid relation;
    const char* order_by; // NULL for any order
    bool skip_nulls;
};

// Must be connected to SPI.
void offer_source_rows(Call& call, const SourceSpec& spec, RowSink sink);

} // namespace article_upsert
