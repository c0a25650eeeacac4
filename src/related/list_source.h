// The lists of several parents, as one source of rows.
#pragma once

#include "input/field_value.h"
#include "input/row_source.h"

namespace article_upsert {

// Takes the field of a list, and returns a JSON array or a detoasted array of records. It is
// missing if the children are to stay.
FieldValue read_list(const char* name, const FieldValue& field, bool skip_nulls);

// Takes a result of read_list.
int32 length_of_list(const FieldValue& list);

class ListSource final : public RowSource {
public:
    // The lists come from read_list, and a missing one counts as empty. Rows point into them.
    explicit ListSource(std::span<const FieldValue> lists);

    std::span<const RawRow> fetch() override;

    // Each row has a RawRow::number, from 0. These return its list, and its place there from 1.
    int32 list_of(int32 number) const;
    int32 place_of(int32 number) const { return number - starts_[list_of(number)] + 1; }

private:
    void begin_list();
    RawRow next_element();
    RawRow read_record(Datum record);

    MemoryContext context_ = CurrentMemoryContext;
    std::span<const FieldValue> lists_;
    std::span<int32> starts_; // the number of each list's first row, and then the count of all
    std::span<RawRow> rows_;
    Vector<TupleDesc> types_; // all lists share these, as a reader has a layout for each

    int32 next_ = 0;
    int32 begun_ = 0;               // counts the lists
    JsonbIterator* json_ = nullptr; // one of these two goes through the list in hand
    ArrayIterator records_ = nullptr;
};

} // namespace article_upsert
