#include "input/exactness.h"

#include "input/json_conversion.h"
#include "input/vetting.h"

namespace article_upsert {
namespace {

Datum read_as(Oid type, const char* text) {
    return TypeInput({type, -1})(pstrdup(text)).value;
}

bool are_equal(Oid type, Datum a, Datum b) {
    Oid equals = lookup_type_cache(type, TYPECACHE_EQ_OPR)->eq_opr;
    if (!OidIsValid(equals))
        return Storage::of(type).same_image(value_of(a), value_of(b));
    return DatumGetBool(OidFunctionCall2Coll(get_opcode(equals), C_COLLATION_OID, a, b));
}

bool has_nanoseconds(const char* text) {
    constexpr size_t stored_digits = 6;
    const char* point = strrchr(text, '.');
    size_t digits = point != nullptr ? strspn(point + 1, "0123456789") : 0;
    return digits > stored_digits &&
           strspn(point + 1 + stored_digits, "0") < digits - stored_digits;
}

// Returns whether the type has kept all that the text says. Some lose a part even without a
// modifier.
bool is_kept_whole(Oid type, char* text, Datum value) {
    switch (type) {
    case NAMEOID:
    case CHAROID:
        return strcmp(to_cstring(value, type), text) == 0;
    case FLOAT4OID:
    case FLOAT8OID:
        return are_equal(NUMERICOID, read_as(NUMERICOID, to_cstring(value, type)),
                         read_as(NUMERICOID, text));
    case MONEYOID:
        return !is_decimal(text) || are_equal(NUMERICOID, DirectFunctionCall1(cash_numeric, value),
                                              read_as(NUMERICOID, text));
    case DATEOID:
        return are_equal(TIMESTAMPOID, DirectFunctionCall1(date_timestamp, value),
                         read_as(TIMESTAMPOID, text));
    case TIMEOID:
    case TIMETZOID:
    case TIMESTAMPOID:
    case TIMESTAMPTZOID:
        return !has_nanoseconds(text);
    default:
        return true;
    }
}

class ExactnessCheck {
public:
    ExactnessCheck(const char* column, const char* option) : column_(column), option_(option) {}

    void check(const JsonbValue& value, const TypeShape& shape) const {
        check_stack_depth();
        if (value.type == jbvNull || shape.kind == TypeShape::json)
            return;
        if (json_array(value) != nullptr && shape.kind == TypeShape::array)
            check_elements(value.val.binary.data, shape);
        else if (json_object(value) != nullptr && shape.kind == TypeShape::composite)
            check_fields(value.val.binary.data, shape);
        else if (value.type == jbvBinary)
            refuse_container(value);
        else if (shape.parts.empty())
            check_scalar(value, shape);
        else
            for_each_part_of_literal(text_of_json(value), shape,
                                     [&](char* part, const TypeShape& part_shape) {
                                         check(json_string(part), part_shape);
                                     });
    }

private:
    void check_elements(JsonbContainer* array, const TypeShape& shape) const {
        const TypeShape& part = starts_with_json_array(array) ? shape : shape.element();
        for_each_element(array, [&](const JsonbValue& element) { check(element, part); });
    }

    void check_fields(JsonbContainer* object, const TypeShape& shape) const {
        for_each_member(object, [&](std::string_view name, const JsonbValue& member) {
            auto field =
                std::find_if(shape.parts.begin(), shape.parts.end(),
                             [&](const TypeShape& part) { return part.field_name == name; });
            if (field == shape.parts.end())
                refuse_loss(shape);
            check(member, *field);
        });
    }

    void check_scalar(const JsonbValue& value, const TypeShape& shape) const {
        Datum whole = JsonConversion(column_, {shape.type, -1})(value).value;
        if (!is_kept_whole(shape.type, text_of_json(value), whole) ||
            (shape.typmod >= 0 &&
             !are_equal(shape.type, whole,
                        JsonConversion(column_, {shape.type, shape.typmod})(value).value)))
            refuse_loss(shape);
    }

    [[noreturn]] void refuse_container(const JsonbValue& value) const {
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("option \"%s\" cannot take a JSON %s for column \"%s\"", option_,
                       json_type_name(value), column_),
                errhint("Give the one value that the column must have. For several, make a call "
                        "for each, or use \"within\" in a sync."));
    }

    [[noreturn]] void refuse_loss(const TypeShape& shape) const {
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("column \"%s\" cannot hold the value in option \"%s\" exactly", column_,
                       option_),
                errdetail("Type %s would round or cut it, and so select other rows.",
                          format_type_with_typemod(shape.type, shape.typmod)),
                errhint("Give the value as the column stores it."));
    }

    const char* column_;
    const char* option_;
};

} // namespace

void require_exact(const Column& column, const JsonbValue& value, const char* option) {
    // Most scopes are of these types, which lose nothing of a scalar.
    constexpr std::array<Oid, 4> lossless = {INT4OID, INT8OID, TEXTOID, UUIDOID};
    if (value.type != jbvBinary && std::ranges::count(lossless, column.base.type) > 0)
        return;
    ExactnessCheck(column.name.data(), option)
        .check(value, TypeShape::of(column.type, column.typmod));
}

} // namespace article_upsert
