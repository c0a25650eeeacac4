// A RowSource yields the rows of a batch, whichever form they came in.
#pragma once

#include "input/raw_row.h"
#include "rules/options.h"

namespace article_upsert {

// The base class has no rows. Every source needs a connection to SPI.
class RowSource {
public:
    // Starts at the first row. After a rollback it is called again, without close().
    virtual void open() {}

    // Returns the next few rows, which last until the next call. At the end it returns none.
    virtual std::span<const RawRow> fetch() { return {}; }

    // Returns a copy of the row that is good for as long as the current memory context lasts and
    // the source is open.
    virtual RawRow keep(const RawRow& row) const { return row; }

    // Returns the type of the open source's first row, or NULL if it has JSON rows or none.
    virtual TupleDesc row_type() const { return nullptr; }

    // Returns what a message calls the source.
    virtual const char* label() const { return "data"; }

    virtual void close() {}
};

// These are in the current memory context, and so must their arguments be.
RowSource* one_row_source(const RawRow& row);
RowSource* jsonb_array_source(JsonbContainer* array);
RowSource* json_array_source(text* array);
RowSource* record_array_source(ArrayType* array);
RowSource* relation_source(Oid relation, Names order_by);

RawRow raw_record(Datum record);

} // namespace article_upsert
