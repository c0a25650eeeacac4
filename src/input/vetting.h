// These functions check a value before the server converts it.
//
// Input functions and casts are lenient: they read a Unix time as a date in the year 170000, store
// the text of a JSON array as bytes, and round 12.5. These functions refuse such values, with an
// error of class 22 that names the column and says what to send.
#pragma once

#include "input/type_shape.h"
#include "pg/function_ref.h"
#include "pg/json.h"

namespace article_upsert {

// Returns the text to give to the type's input function, which may be the same text. "is_number"
// says that it is the text of a number, or of an array of numbers.
char* vet_text(const char* column, char* text, const TypeShape& target, bool is_number = false);

// Returns the value to convert in its place. Containers are packed, in both.
JsonbValue vet_json(const char* column, const JsonbValue& value, const TypeShape& target);

// Checks a number, or an array of them, that is about to be cast to an integer type.
void refuse_fractions(const char* column, Datum value, const TypeShape& source);

// Raises the error for a value that is neither binary nor a string.
[[noreturn]] void refuse_as_bytes(const char* column, Oid source);

// Returns whether the text is one decimal number without an exponent, such as " -12.50".
bool is_decimal(char* text);

// Has the server split the literal of an array or a composite, and visits the parts that are not
// NULL.
void for_each_part_of_literal(char* literal, const TypeShape& shape,
                              FunctionRef<void(char* part, const TypeShape&)> visit);

// Returns the text that stands for a JSON value. A string has no quotes.
char* text_of_json(const JsonbValue& value);

// This is how the server tells whether a JSON array stands for an array of several dimensions.
inline bool starts_with_json_array(JsonbContainer* array) {
    JsonbValue* first = getIthJsonbValueFromContainer(array, 0);
    return first != nullptr && json_array(*first) != nullptr;
}

} // namespace article_upsert
