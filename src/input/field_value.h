// A FieldValue is the value of one field of an input, in whichever form the input came.
#pragma once

#include "catalog/table.h"
#include "pg/json.h"

namespace article_upsert {

struct FieldValue {
    enum class Form : uint8 {
        missing,
        json,
        typed,
        // A path met a scalar or a list. That is an error only if someone needs the value.
        blocked,
    };

    struct Typed {
        NullableDatum value;
        SqlType type;
    };

    struct Blocked {
        std::string_view step; // the path up to the value that is no object
        const char* json_type; // what that value is instead
    };

    Form form = Form::missing;
    union {
        JsonbValue json; // a scalar or a packed container
        Typed typed;
        Blocked blocked;
    };

    static FieldValue missing() { return {.json = {}}; }
    static FieldValue of(const JsonbValue& json) { return {.form = Form::json, .json = json}; }
    static FieldValue of(NullableDatum value, SqlType type) {
        return {.form = Form::typed, .typed = {value, type}};
    }

    bool is_missing() const { return form == Form::missing; }
    bool is_null() const {
        return form == Form::json ? json.type == jbvNull
                                  : form == Form::typed && typed.value.isnull;
    }

    // Returns what to_jsonb would make of the value, or raises the error of a blocked path.
    JsonbValue to_json() const;
};

// Returns whether a path can go on through this value, which is so for an object and for null.
inline bool has_members(const JsonbValue& value) {
    return value.type == jbvNull || json_object(value) != nullptr;
}

// Follows a path such as "customer.address.city" from the value of its first step.
FieldValue follow_path(std::string_view path, JsonbValue outer);

} // namespace article_upsert
