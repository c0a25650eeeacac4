// A TypeShape is what a conversion must know about a type to keep its input function from
// misreading a value.
#pragma once

#include "pg/memory.h"

namespace article_upsert {

// The type's domains are taken off, and so are those of the types inside it.
struct TypeShape {
    enum Kind {
        other,
        integer,
        fractional, // numeric, real or double precision
        money,
        date,       // or a timestamp
        date_range, // or a multirange, of dates or timestamps
        time,       // of day, with or without a zone
        interval,
        bytes,
        json, // or jsonb
        text_search,
        hstore,
        array,
        composite,
    };

    Oid type = InvalidOid;
    int32 typmod = -1;
    Kind kind = other;
    const char* field_name = nullptr; // if it is a field of a composite
    std::span<TypeShape> parts;       // an array's element, or a composite's fields
    bool has_dates = false;           // or times, at any depth
    bool needs_vetting = false;       // it could misread a value, at any depth

    static TypeShape of(Oid type, int32 typmod = -1);

    const TypeShape& element() const { return parts.front(); }

    // Returns the type of the elements of an array, or else the type itself.
    const TypeShape& innermost() const { return kind == array ? element().innermost() : *this; }
};

} // namespace article_upsert
