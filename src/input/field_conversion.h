#pragma once

#include "input/conversion.h"
#include "input/field_value.h"

namespace article_upsert {

// Turns fields of any form into values of one type. It lasts for one call, and keeps its state in
// the memory context in which it was made.
class FieldConversion {
public:
    // Messages call the target by "name". If it is a string that finds rows, pass "is_text_key".
    FieldConversion(const char* name, SqlType target, bool is_text_key = false)
        : name_(name), target_(target), is_text_key_(is_text_key) {}

    // The field is not missing. The result is in the current memory context, or is the field's own.
    NullableDatum operator()(const FieldValue& field) {
        if (field.form == FieldValue::Form::typed)
            return from_typed(field.typed);
        return from_json(field.form == FieldValue::Form::json ? field.json : field.to_json());
    }

private:
    // The records of one array can each have another type, so there may be several of these.
    struct TypedSource {
        SqlType type;
        Conversion convert;
        bool may_be_container_as_key;
        TypedSource* next;
    };

    NullableDatum from_json(const JsonbValue& value);
    NullableDatum from_typed(const FieldValue::Typed& field);
    TypedSource* add_source(SqlType type);

    MemoryContext context_ = CurrentMemoryContext;
    const char* name_;
    SqlType target_;
    bool is_text_key_;
    TypedSource* sources_ = nullptr;
    std::optional<JsonConversion> json_; // made on first use
};

} // namespace article_upsert
