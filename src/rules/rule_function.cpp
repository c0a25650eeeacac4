#include "rules/rule_function.h"

namespace article_upsert {
namespace {

// This says how well a function suits a column. The best comes first.
enum class Fit : uint8 {
    declared_type,
    base_type,
    stored_alike, // as text is for varchar, or anyarray for any array
    none,
};

struct Signature {
    std::array<Oid, 2> arguments;
    Oid result;
};

Signature declared_signature(Oid function) {
    Oid* arguments = nullptr;
    int count = 0;
    Oid result = get_func_signature(function, &arguments, &count);
    return {{arguments[0], arguments[1]}, result};
}

// Replaces polymorphic types by those that they stand for in a call on two values of this type.
Signature resolved(Signature signature, Oid type) {
    std::array actual = {type, type};
    signature.result = enforce_generic_type_consistency(actual.data(), signature.arguments.data(),
                                                        actual.size(), signature.result, false);
    return signature;
}

Fit fit_of_argument(Oid type, const Column& column) {
    if (type == column.type)
        return Fit::declared_type;
    if (type == column.base.type)
        return Fit::base_type;
    return IsBinaryCoercible(column.base.type, type) ? Fit::stored_alike : Fit::none;
}

Fit fit_of(Oid function, const Column& column) {
    // One that was dropped while the call waited for its table fits nothing.
    if (!SearchSysCacheExists1(PROCOID, ObjectIdGetDatum(function)) ||
        get_func_prokind(function) != PROKIND_FUNCTION || get_func_retset(function))
        return Fit::none;

    Signature declared = declared_signature(function);
    Fit fit = std::max(fit_of_argument(declared.arguments[0], column),
                       fit_of_argument(declared.arguments[1], column));
    std::array actual = {column.base.type, column.base.type};
    bool returns_the_type =
        fit != Fit::none &&
        check_generic_type_consistency(actual.data(), declared.arguments.data(), actual.size()) &&
        IsBinaryCoercible(resolved(declared, column.base.type).result, column.base.type);
    return returns_the_type ? fit : Fit::none;
}

Node* coerced(Node* value, SqlType type) {
    return coerce_to_target_type(nullptr, value, exprType(value), type.type, type.typmod,
                                 COERCION_ASSIGNMENT, COERCE_IMPLICIT_CAST, -1);
}

} // namespace

const FunctionChoice* find_rule_function(const char* name) {
    List* parts = textToQualifiedNameList(cstring_to_text(name));
    Vector<Oid> candidates;
    for (FuncCandidateList found = FuncnameGetCandidates(parts, 2, NIL, false, false, false, false);
         found != nullptr; found = found->next)
        candidates.push_back(found->oid);
    if (candidates.empty())
        ereport(
            ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
            errmsg("function \"%s\" with two arguments does not exist", NameListToString(parts)),
            errhint("Give its name alone, without parentheses. Add its schema if that is not "
                    "on the search_path."));

    // The server's order may change from one lookup to the next.
    std::sort(candidates.begin(), candidates.end());
    return make<FunctionChoice>(NameListToString(parts), elements(candidates));
}

Oid choose_rule_function(const Table& table, int column, const FunctionChoice& choice) {
    const Column& described = table.columns[column];
    Oid chosen = InvalidOid;
    Fit best = Fit::none;
    bool is_ambiguous = false;
    for (Oid candidate : choice.candidates) {
        Fit fit = fit_of(candidate, described);
        is_ambiguous = fit == best || (fit > best && is_ambiguous);
        if (fit < best) {
            chosen = candidate;
            best = fit;
        }
    }

    const char* type = format_type_be(described.type);
    if (best == Fit::none || is_ambiguous)
        ereport(ERROR,
                errcode(best == Fit::none ? ERRCODE_DATATYPE_MISMATCH : ERRCODE_AMBIGUOUS_FUNCTION),
                best == Fit::none
                    ? errmsg("function \"%s\" does not fit column \"%s\" of table \"%s\"",
                             choice.name, table.column_name(column), table.name)
                    : errmsg("several functions \"%s\" fit column \"%s\" of table \"%s\"",
                             choice.name, table.column_name(column), table.name),
                errhint("Name a plain function of (%s, %s) that returns %s.", type, type, type));
    return chosen;
}

Expr* rule_function_call(const Column& column, Oid function) {
    auto [types, result] = resolved(declared_signature(function), column.base.type);
    List* arguments = NIL;
    for (Oid type : types) {
        Param* value = makeNode(Param);
        value->paramkind = PARAM_EXTERN;
        value->paramid = list_length(arguments) + 1;
        value->paramtype = column.base.type;
        value->paramtypmod = -1;
        value->paramcollid = column.collation;
        value->location = -1;
        arguments = lappend(arguments, coerced(reinterpret_cast<Node*>(value), {type, -1}));
    }

    FuncExpr* call =
        makeFuncExpr(function, result, arguments, InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL);
    // The statement trusts its parameters, so the result is rounded and measured here.
    Node* stored = coerced(reinterpret_cast<Node*>(call), column.base);
    assign_expr_collations(nullptr, stored);
    return reinterpret_cast<Expr*>(stored);
}

void check_rule_function(Oid function) {
    // It may have been dropped while the call waited for its table.
    if (!SearchSysCacheExists1(PROCOID, ObjectIdGetDatum(function)))
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
                errmsg("function with OID %u does not exist", function));
    if (AclResult result = check_function_execution(function); result != ACLCHECK_OK)
        aclcheck_error(result, OBJECT_FUNCTION, get_func_name(function));
    if (func_volatile(function) != PROVOLATILE_IMMUTABLE)
        ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
                errmsg("function \"%s\" cannot be a rule because it is not IMMUTABLE",
                       get_func_name(function)),
                errdetail("A call may run it several times for one input."),
                errhint("If its result depends only on its arguments, mark it IMMUTABLE."));
}

} // namespace article_upsert
