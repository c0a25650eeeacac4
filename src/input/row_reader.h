// Makes a typed row for the table out of a raw one.
#pragma once

#include "input/delete_marks.h"
#include "input/formats.h"
#include "input/raw_row.h"

namespace article_upsert {

// A reader lasts for one call.
class RowReader {
public:
    // The "extras" are fields or paths that the caller wants to see, besides the columns.
    RowReader(const Request& request, const Options& options,
              std::span<const ExtraField> extras = {});

    // Raises the errors that every row of this type would have. "where" is for their details.
    void check_type(TupleDesc type, const char* where);

    // The result is in the current memory context, and may point into the raw row. If a value does
    // not convert, "failed_column" is left at its column; any other error leaves no_column.
    // If there are "wanted" columns, the fields of the others are dropped.
    InputRow read(const RawRow& raw, int& failed_column, const ColumnSet* wanted = nullptr);

    // Returns the place in which each read leaves one of the extras, as the input gave it. Neither
    // skip_nulls nor a format applies there. A FieldConversion gives the value a type.
    const FieldValue& extra(std::string_view name) const { return extras_[map_.find_extra(name)]; }

private:
    struct TupleLayout;

    std::span<const ExtraField> with_delete_marks(std::span<const ExtraField> extras) const;

    InputRow read_plain_tuple(const RawRow::Tuple& tuple, const TupleLayout& layout,
                              int& failed_column);

    // These fill fields_, extras_ and "given".
    void find_json_fields(const JsonbValue& row, ColumnSet& given);
    void find_tuple_fields(const RawRow::Tuple& tuple, ColumnSet& given);
    void take_path(const FieldMap::Path& path, const JsonbValue& outer, ColumnSet& given);
    void take(FieldMap::Meaning meaning, const FieldValue& value, ColumnSet& given);

    const TupleLayout& layout_of(TupleDesc type, const char* where);
    const TupleLayout* make_layout(TupleDesc type, const char* where) const;
    void list_plain_fields(TupleLayout& layout) const;
    ColumnSet used_by_delete(const ColumnSet& given) const;
    NullableDatum convert(int column);

    MemoryContext context_ = CurrentMemoryContext;
    const Request& request_;
    const Table& table_;
    const Options& options_;
    DeleteMarks* delete_marks_; // NULL without the option
    FieldMap map_;
    std::span<FieldValue> fields_;            // of the row in hand, by column
    std::span<FieldValue> extras_;            // of the row in hand, as in FieldMap::extras
    std::span<const Format*> formats_;        // by column; empty without the option
    std::span<FieldConversion*> conversions_; // by column, made on first use
    Vector<const TupleLayout*> layouts_;
};

// Returns whether an error from reading a row, or from computing its keys, costs only that row. A
// type's input function can fail with any code, and an unknown column here is a field of the row.
bool is_reading_fault(const ErrorData& error, int failed_column);

// The context that names the column is not a part of a rejected row's result, so the detail does.
void name_failed_column(ErrorData& error, const Table& table, int failed_column);

} // namespace article_upsert
