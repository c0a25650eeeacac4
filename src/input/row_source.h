// Where the rows of a batch come from.
#pragma once

#include "input/raw_row.h"
#include "rules/options.h"

namespace article_upsert {

// The base class has no rows. All need a connection to SPI.
class RowSource {
public:
    // Starts at the first row. After a rollback it is called again, without close().
    virtual void open() {}

    // The next few rows, which last until the next call. None at the end.
    virtual std::span<const RawRow> fetch() { return {}; }

    // The same row, for as long as the current memory context lasts and the source is open.
    virtual RawRow keep(const RawRow& row) const { return row; }

    // While it is open: the type of its first row, or NULL if its rows are JSON or there are none.
    virtual TupleDesc row_type() const { return nullptr; }

    // How a message refers to it.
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
