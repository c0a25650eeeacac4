// A RawRow is a row as the caller sent it, before its fields are matched to columns and converted.
#pragma once

#include "pg/row.h"

namespace article_upsert {

struct RawRow {
    enum class Form : uint8 {
        jsonb,
        json_text,
        tuple,
    };

    struct Tuple {
        HeapTupleData data;
        TupleDesc type; // blessed; the same pointer for all rows of one type
    };

    Form form;
    int32 number = 0; // is for the source's own use
    union {
        JsonbValue json; // a scalar or a packed container
        text* json_text;
        Tuple tuple;
    };

    static RawRow of(const JsonbValue& json) { return {.form = Form::jsonb, .json = json}; }
    static RawRow of(text* json) { return {.form = Form::json_text, .json_text = json}; }
    static RawRow of(const HeapTupleData& data, TupleDesc type) {
        return {.form = Form::tuple, .tuple = {data, type}};
    }

    // Fails for a row that jsonb cannot hold.
    JsonbValue to_jsonb() const;

    // Does the same, but returns such a row as a string.
    JsonbValue to_jsonb_or_string() const;
};

} // namespace article_upsert
