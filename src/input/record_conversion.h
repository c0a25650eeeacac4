#pragma once

#include "input/conversion.h"

namespace article_upsert {

// Turns records into a composite type, field by field. The server would go by their positions, and
// so store a record (city, street) in a column (street, city) the wrong way round.
class RecordConversion {
public:
    // The target is a composite type or an array of one, or a domain over either.
    RecordConversion(const char* column_name, SqlType target);

    // Returns whether values of the one type are records, or arrays of them, for the other.
    static bool applies(const TypeShape& source, const TypeShape& target);

    NullableDatum operator()(Datum value);

private:
    // A layout says how the records of one type are read. Anonymous records can each have another.
    struct Layout {
        TupleDesc type;
        std::span<int> sources;             // by attribute of the target; no_column if it has none
        std::span<Conversion*> conversions; // by attribute of the target; NULL if it is dropped
    };

    Datum convert_elements(ArrayType* array);
    Datum convert_fields(HeapTupleHeader record);
    const Layout& layout_of(HeapTupleHeader record);
    Layout make_layout(TupleDesc source) const;
    std::span<int> pair_fields(TupleDesc source) const;

    MemoryContext context_ = CurrentMemoryContext;
    const char* column_name_;
    Oid base_type_;
    Conversion to_domain_;
    RecordConversion* element_ = nullptr; // if the target is an array
    TupleDesc row_type_ = nullptr;        // if it is not
    Vector<Layout> layouts_;
};

} // namespace article_upsert
