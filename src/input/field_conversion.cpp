#include "input/field_conversion.h"

namespace article_upsert {
namespace {

// A string column takes the text of any value. As a key, that of an object would find no row, and
// so make a new one.
void refuse_container_as_key(const char* column, const JsonbValue& value) {
    if (value.type == jbvBinary)
        ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
                errmsg("column \"%s\" cannot take an %s as the text of a key", column,
                       json_type_name(value)),
                errhint("Send the one value inside it that identifies the row, or name that with a "
                        "path in \"rename\"."));
}

bool may_be_container(Oid type) {
    Oid base = getBaseType(type);
    return base == JSONOID || base == JSONBOID || base == RECORDARRAYOID || type_is_rowtype(base) ||
           type_is_array(base);
}

} // namespace

NullableDatum FieldConversion::from_json(const JsonbValue& value) {
    if (is_text_key_)
        refuse_container_as_key(name_, value);
    if (!json_)
        in_context(context_, [&] { json_.emplace(name_, target_); });
    return (*json_)(value);
}

NullableDatum FieldConversion::from_typed(const FieldValue::Typed& field) {
    TypedSource* source = sources_;
    while (source != nullptr &&
           (source->type.type != field.type.type || source->type.typmod != field.type.typmod))
        source = source->next;
    if (source == nullptr)
        source = add_source(field.type);

    if (source->may_be_container_as_key)
        refuse_container_as_key(name_, FieldValue::of(field.value, field.type).to_json());
    return source->convert(field.value);
}

FieldConversion::TypedSource* FieldConversion::add_source(SqlType type) {
    return sources_ = in_context(context_, [&] {
               return make<TypedSource>(type, Conversion(name_, type, target_),
                                        is_text_key_ && type.type != target_.type &&
                                            may_be_container(type.type),
                                        sources_);
           });
}

} // namespace article_upsert
