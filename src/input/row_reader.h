// Makes a typed row for the table out of a raw one.
#pragma once

#include "input/conversion.h"
#include "input/field_map.h"
#include "input/json_conversion.h"
#include "input/raw_row.h"

namespace article_upsert {

// Lasts for one call.
class RowReader {
public:
    RowReader(const Request& request, const Options& options);

    // Raises the errors that every row of this type would have. "where" is for their details.
    void check_type(TupleDesc type, const char* where);

    // The result is in the current memory context, and may point into the raw row. If a value does
    // not convert, "failed_column" is left at its column; any other error leaves no_column.
    // If there are "wanted" columns, the fields of the others are dropped.
    InputRow read(const RawRow& raw, int& failed_column, const ColumnSet* wanted = nullptr);

private:
    // How the tuples of one type are read.
    class MarkerField;
    struct TupleLayout;

    // A field that has a column, before its value is converted.
    union FieldValue {
        JsonbValue json;
        NullableDatum typed;
    };

    // These fill fields_ and "given", and return whether the input deletes.
    bool find_json_fields(const JsonbValue& object, ColumnSet& given);
    bool find_tuple_fields(const RawRow::Tuple& tuple, const TupleLayout& layout, ColumnSet& given);

    const TupleLayout& layout_of(TupleDesc type, const char* where);
    const TupleLayout* make_layout(TupleDesc type, const char* where) const;
    JsonConversion& json_conversion(int column);
    ColumnSet used_by_delete(const ColumnSet& given, bool is_typed) const;

    MemoryContext context_ = CurrentMemoryContext;
    const Request& request_;
    const Table& table_;
    const Options& options_;
    FieldMap map_;
    std::span<FieldValue> fields_;                // of the row in hand, by column
    std::span<JsonConversion*> json_conversions_; // by column, made on first use
    Vector<const TupleLayout*> layouts_;
};

// Whether an error from reading a row, or from computing its keys, costs only that row. A type's
// input function can fail with any code, and an unknown column here is a field of the row.
bool is_reading_fault(const ErrorData& error, int failed_column);

// The context that names the column is not a part of a rejected row's result, so the detail does.
void name_failed_column(ErrorData& error, const Table& table, int failed_column);

} // namespace article_upsert
