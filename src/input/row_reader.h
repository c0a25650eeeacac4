// Makes a typed row for the table out of a raw one.
#pragma once

#include "input/delete_marks.h"
#include "input/formats.h"
#include "input/raw_row.h"

namespace article_upsert {

class RowReader;

// Adds to an input what does not come straight from its fields.
class RowCompleter {
public:
    // Returns the fields or paths that it needs to see, besides the columns.
    virtual std::span<const ExtraField> fields() const = 0;

    // Returns the columns whose values it needs.
    virtual const ColumnSet& columns() const = 0;

    // It is called for the row that the reader has just read, and does as RowReader::read says.
    virtual void complete(const RowReader& reader, const RawRow& raw, InputRow& input,
                          int& failed_column, const ColumnSet* wanted) = 0;

    // Returns InputRow::lists for the row that the reader has just read.
    virtual const FieldValue* lists_of(const RowReader& reader) const = 0;
};

// A reader lasts for one call.
class RowReader {
public:
    RowReader(const Request& request, const Options& options, RowCompleter* completer = nullptr);

    // Raises the errors that every row of this type would have. "where" is for their details.
    void check_type(TupleDesc type, const char* where);

    // The result is in the current memory context, and may point into the raw row. If a value does
    // not convert, "failed_column" is left at its column; any other error leaves no_column.
    // If there are "wanted" columns, the fields of the others are dropped.
    InputRow read(const RawRow& raw, int& failed_column, const ColumnSet* wanted = nullptr) {
        InputRow input = read_fields(raw, failed_column, wanted);
        if (completer_ != nullptr)
            completer_->complete(*this, raw, input, failed_column, wanted);
        return input;
    }

    // Does the same, but leaves the completer out.
    InputRow read_fields(const RawRow& raw, int& failed_column, const ColumnSet* wanted);

    // Returns the place in which each read leaves one of the extras, as the input gave it. Neither
    // skip_nulls nor a format applies there. A FieldConversion gives the value a type.
    const FieldValue& extra(std::string_view name) const { return extras_[map_.find_extra(name)]; }

private:
    struct TupleLayout;

    std::span<const ExtraField> extra_fields() const;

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
    RowCompleter* completer_;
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
