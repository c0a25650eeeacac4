#include "input/conversion.h"

namespace article_upsert {

Conversion::Conversion(const char* column_name, SqlType from, SqlType to)
    : column_name_(column_name), source_(from.type), target_typmod_(to.typmod) {
    auto [source, source_typmod] = from;
    auto [target, target_typmod] = to;
    if (source == target && (source_typmod == target_typmod || target_typmod < 0))
        return;

    Oid base = getBaseType(source);
    if (base != TEXTOID && base != VARCHAROID) {
        Var* value = makeVar(1, 1, source, source_typmod, get_typcollation(source), 0);
        Node* cast =
            coerce_to_target_type(nullptr, reinterpret_cast<Node*>(value), source, target,
                                  target_typmod, COERCION_ASSIGNMENT, COERCE_IMPLICIT_CAST, -1);
        assign_expr_collations(nullptr, cast);
        cast_ = reinterpret_cast<Expr*>(cast);
    }

    if (cast_ != nullptr) {
        TupleDesc type = CreateTemplateTupleDesc(1);
        TupleDescInitEntry(type, 1, nullptr, source, source_typmod, 0);
        evaluator_ = make<Evaluator>(type);
    } else {
        Oid function = InvalidOid;
        getTypeInputInfo(target, &function, &input_parameter_);
        input_ = make<FmgrInfo>();
        fmgr_info(function, input_);
    }
}

Value Conversion::operator()(Value value) {
    if (value.isnull)
        return value;
    if (cast_ != nullptr)
        return evaluator_->evaluate(cast_, {&value, 1});
    if (input_ != nullptr)
        return value_of(InputFunctionCall(input_, to_cstring(value.value, source_),
                                          input_parameter_, target_typmod_));
    return value;
}

} // namespace article_upsert
