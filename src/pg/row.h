// Values and rows of values.
#pragma once

#include "pg/memory.h"

namespace article_upsert {

inline constexpr NullableDatum null_value = {.value = 0, .isnull = true};

inline NullableDatum value_of(Datum datum) {
    return {.value = datum, .isnull = false};
}

// A row of a table has a value for every attribute number, dropped ones too, counted from 0.
using Row = std::span<NullableDatum>;

inline Row make_null_row(size_t width) {
    return make_array(width, null_value);
}

inline Row copy_row(Row row) {
    Row copy(ContextAllocator<NullableDatum>().allocate(row.size()), row.size());
    std::copy(row.begin(), row.end(), copy.begin());
    return copy;
}

// How a type's values lie in memory.
struct Storage {
    enum class Container : uint8 {
        none,
        array,
        composite,
    };

    int16 length;
    bool by_value;
    Container container = Container::none;

    static Storage of(Oid type);

    NullableDatum copy(NullableDatum value) const {
        return value.isnull || by_value ? value : value_of(datumCopy(value.value, false, length));
    }

    // Returns whether both would be stored alike. This needs no equality operator, and trusts none.
    bool same_image(NullableDatum a, NullableDatum b) const {
        if (a.isnull || b.isnull)
            return a.isnull == b.isnull;
        return a.value == b.value || same_bytes(a.value, b.value);
    }

private:
    bool same_bytes(Datum a, Datum b) const;
};

struct AttributeDefinition {
    const char* name; // may be NULL
    Oid type;
    int32 typmod = -1;
};

// Every descriptor that is not a copy of another is built here. It is not blessed.
TupleDesc make_row_type(std::span<const AttributeDefinition> attributes);

inline TupleDesc make_row_type(AttributeDefinition only_attribute) {
    return make_row_type(std::span(&only_attribute, 1));
}

char* to_cstring(Datum value, Oid type);

HeapTuple form_tuple(TupleDesc type, std::span<const NullableDatum> values);

Row deform_tuple(TupleDesc type, HeapTupleData tuple);

inline HeapTupleData tuple_of_record(HeapTupleHeader record) {
    HeapTupleData tuple = {};
    tuple.t_len = HeapTupleHeaderGetDatumLength(record);
    tuple.t_data = record;
    return tuple;
}

// The type must be a named or blessed one.
inline Datum make_record(TupleDesc type, std::span<const NullableDatum> values) {
    return HeapTupleGetDatum(form_tuple(type, values));
}

} // namespace article_upsert
