#include "input/conversion.h"

#include "input/record_conversion.h"
#include "input/vetting.h"
#include "pg/json.h"

namespace article_upsert {
namespace {

// Returns NULL if there is no cast. The expression reads the first column of a row.
Expr* assignment_cast(SqlType source, SqlType target) {
    Var* value = makeVar(1, 1, source.type, source.typmod, get_typcollation(source.type), 0);
    Node* cast =
        coerce_to_target_type(nullptr, reinterpret_cast<Node*>(value), source.type, target.type,
                              target.typmod, COERCION_ASSIGNMENT, COERCE_IMPLICIT_CAST, -1);
    assign_expr_collations(nullptr, cast);
    return reinterpret_cast<Expr*>(cast);
}

// bytea accepts almost any text, and would store the characters of a number or an array.
bool would_spell_bytes(const TypeShape& from, const TypeShape& to) {
    Oid source = to.kind == TypeShape::array ? from.innermost().type : from.type;
    return to.innermost().kind == TypeShape::bytes && source != UNKNOWNOID &&
           TypeCategory(source) != TYPCATEGORY_STRING;
}

bool holds_numbers(const TypeShape& shape) {
    TypeShape::Kind kind = shape.innermost().kind;
    return kind == TypeShape::integer || kind == TypeShape::fractional;
}

Jsonb* as_jsonb(Datum value, Oid type) {
    if (type == JSONOID)
        value = DirectFunctionCall1(jsonb_in, CStringGetDatum(TextDatumGetCString(value)));
    return DatumGetJsonbP(value);
}

} // namespace

Conversion::Conversion(const char* column_name, SqlType source, SqlType target)
    : column_name_(column_name), target_(target) {
    if (is_needless(source, target))
        return;
    from_ = TypeShape::of(source.type);
    to_ = TypeShape::of(target.type);

    // The parser can cast a literal or an anonymous record only where it sees the expression.
    constexpr std::array<Oid, 4> without_cast = {TEXTOID, VARCHAROID, UNKNOWNOID, RECORDOID};
    if (std::count(without_cast.begin(), without_cast.end(), from_.type) == 0 &&
        (from_.type != RECORDARRAYOID || !RecordConversion::applies(from_, to_)))
        cast_ = assignment_cast(source, target);

    if (cast_ != nullptr) {
        method_ = Method::cast;
        evaluator_ = make<Evaluator>(make_row_type({nullptr, source.type, source.typmod}));
    } else if (from_.kind == TypeShape::json) {
        method_ = Method::json;
        json_ = make<JsonConversion>(column_name, target);
    } else if (RecordConversion::applies(from_, to_)) {
        method_ = Method::record;
        record_ = make<RecordConversion>(column_name, target);
    } else {
        method_ = would_spell_bytes(from_, to_) ? Method::not_bytes : Method::text;
    }
}

NullableDatum Conversion::operator()(NullableDatum value) {
    // No later step checks a NULL against the column's domain.
    if (value.isnull)
        return read(nullptr);

    switch (method_) {
    case Method::as_it_is:
        return value;
    case Method::cast:
        if (from_.innermost().kind == TypeShape::fractional &&
            to_.innermost().kind == TypeShape::integer)
            refuse_fractions(column_name_, value.value, from_);
        return evaluator_->evaluate(cast_, {&value, 1});
    case Method::text:
        return read(
            vet_text(column_name_, to_cstring(value.value, from_.type), to_, holds_numbers(from_)));
    case Method::json:
        return (*json_)(json_value(as_jsonb(value.value, from_.type)));
    case Method::record:
        return (*record_)(value.value);
    case Method::not_bytes:
        refuse_as_bytes(column_name_, from_.type);
    }
    pg_unreachable();
}

NullableDatum Conversion::read(char* text) {
    if (input_ == nullptr)
        input_ = in_context(context_, [&] { return make<TypeInput>(target_); });
    return (*input_)(text);
}

} // namespace article_upsert
