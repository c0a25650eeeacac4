#include "input/field_value.h"

#include "pg/evaluator.h"

namespace article_upsert {
namespace {

[[noreturn]] void report_blocked_path(const FieldValue::Blocked& blocked) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("a path cannot reach into field \"%s\", which is a JSON %s",
                   pnstrdup(blocked.step.data(), blocked.step.size()), blocked.json_type),
            errhint("Send an object there, or end the path at that field. In a table or record, "
                    "cast text that holds JSON to jsonb."));
}

JsonbValue typed_to_json(Datum value, Oid type) {
    if (type == TEXTOID || type == VARCHAROID) {
        text* string = DatumGetTextPP(value);
        return json_string({VARDATA_ANY(string), VARSIZE_ANY_EXHDR(string)});
    }
    if (type != JSONBOID)
        value = FunctionCall1(polymorphic_function(F_TO_JSONB, JSONBOID, {type}), value);
    return json_value(DatumGetJsonbP(value));
}

} // namespace

JsonbValue FieldValue::to_json() const {
    Assert(!is_missing());
    if (form == Form::blocked)
        report_blocked_path(blocked);
    if (form == Form::json)
        return json;
    return typed.value.isnull ? JsonbValue{} : typed_to_json(typed.value.value, typed.type.type);
}

FieldValue follow_path(std::string_view path, JsonbValue outer) {
    for (size_t dot = path.find('.'); dot != std::string_view::npos && outer.type != jbvNull;) {
        JsonbContainer* object = json_object(outer);
        if (object == nullptr)
            return {.form = FieldValue::Form::blocked,
                    .blocked = {{path.data(), dot}, json_type_name(outer)}};

        size_t start = dot + 1;
        dot = path.find('.', start);
        if (!find_member(object, {path.data() + start, std::min(dot, path.size()) - start}, &outer))
            return FieldValue::missing();
    }
    return FieldValue::of(outer);
}

} // namespace article_upsert
