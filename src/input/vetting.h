// Checks of a value before the server converts it.
//
// Input functions and casts are lenient: they read a Unix time as a date in the year 170000, store
// the text of a JSON array as bytes, and round 12.5. These functions refuse such values, with an
// error of class 22 that names the column and says what to send.
#pragma once

#include "input/type_shape.h"
#include "pg/json.h"

namespace article_upsert {

// Returns the text to give to the type's input function, which may be the same text.
char* vet_text(const char* column, char* text, const TypeShape& target);

// Returns the value to convert in its place. Containers are packed, in both.
JsonbValue vet_json(const char* column, const JsonbValue& value, const TypeShape& target);

// For a number, or an array of them, that is about to be cast to an integer type.
void refuse_fractions(const char* column, Datum value, const TypeShape& source);

// For a value that is neither binary nor a string.
[[noreturn]] void refuse_as_bytes(const char* column, Oid source);

// The text that stands for a JSON value. A string has no quotes.
char* text_of_json(const JsonbValue& value);

// This is how the server tells whether a JSON array stands for an array of several dimensions.
inline bool starts_with_json_array(JsonbContainer* array) {
    JsonbValue* first = getIthJsonbValueFromContainer(array, 0);
    return first != nullptr && json_array(*first) != nullptr;
}

} // namespace article_upsert
