// Joins lists. A list is a one-dimensional array or a jsonb array; SQL NULL and JSON null are none.
#pragma once

#include "pg/row.h"

namespace article_upsert {

struct ListType {
    Oid type;
    Oid element_order; // only unite_lists needs these two
    Oid collation;
};

bool is_list_type(Oid type);

// Returns the B-tree comparison function of the type's elements, or InvalidOid.
Oid element_order(Oid type);

// Describes a value that cannot be joined, as in "a JSON object". Returns NULL for any other.
const char* what_list_is_instead(ListType type, NullableDatum list);

// Returns whether the value is SQL NULL or JSON null.
bool is_absent(ListType type, NullableDatum list);

NullableDatum append_lists(ListType type, NullableDatum stored, NullableDatum input);

// Appends the elements that are neither in the stored list nor earlier in the input.
NullableDatum unite_lists(ListType type, NullableDatum stored, NullableDatum input);

} // namespace article_upsert
