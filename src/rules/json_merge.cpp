#include "rules/json_merge.h"

#include "pg/json.h"

namespace article_upsert {
namespace {

void add_merged(JsonBuilder& result, JsonbContainer* document, JsonbContainer* patch) {
    check_stack_depth();
    result.begin_object();

    JsonbValue other = {};
    if (document != nullptr)
        for_each_member(document, [&](std::string_view key, const JsonbValue& value) {
            if (!find_member(patch, key, &other))
                result.member(key, value);
        });

    for_each_member(patch, [&](std::string_view key, const JsonbValue& value) {
        if (JsonbContainer* nested = json_object(value)) {
            result.key(key);
            add_merged(result, find_member(document, key, &other) ? json_object(other) : nullptr,
                       nested);
        } else if (value.type != jbvNull) {
            result.member(key, value);
        }
    });
    result.end_object();
}

} // namespace

Datum merge_deep(Jsonb* document, Jsonb* patch) {
    JsonBuilder result;
    add_merged(result, document != nullptr ? &document->root : nullptr, &patch->root);
    return result.finish();
}

Datum merge_shallow(Jsonb* document, Jsonb* patch) {
    if (document == nullptr)
        return JsonbPGetDatum(patch);
    return DirectFunctionCall2(jsonb_concat, JsonbPGetDatum(document), JsonbPGetDatum(patch));
}

} // namespace article_upsert
