#include "catalog/expressions.h"

namespace article_upsert {
namespace {

// The planner does this too, but it also runs immutable functions, which may fail.
Node* add_default_arguments(Node* node, void* /*unused*/) {
    if (node == nullptr || !IsA(node, FuncExpr))
        return map_child_expressions(node, add_default_arguments, nullptr);

    FuncExpr call = *castNode(FuncExpr, node);
    HeapTuple function = SearchSysCache1(PROCOID, ObjectIdGetDatum(call.funcid));
    if (!HeapTupleIsValid(function))
        elog(ERROR, "cache lookup failed for function %u", call.funcid);
    call.args = expand_function_arguments(call.args, false, call.funcresulttype, function);
    ReleaseSysCache(function);
    return map_child_expressions(reinterpret_cast<Node*>(&call), add_default_arguments, nullptr);
}

Node* replace_tableoid(Node* node, void* table) {
    if (node == nullptr || !IsA(node, Var) ||
        castNode(Var, node)->varattno != TableOidAttributeNumber)
        return map_child_expressions(node, replace_tableoid, table);
    return reinterpret_cast<Node*>(makeConst(OIDOID, -1, InvalidOid, sizeof(Oid),
                                             ObjectIdGetDatum(*static_cast<Oid*>(table)), false,
                                             true));
}

bool add_function(Oid function, void* list) {
    List*& functions = *static_cast<List**>(list);
    functions = list_append_unique_oid(functions, function);
    return false;
}

bool add_functions(Node* node, void* list) {
    return node != nullptr && (check_functions_in_node(node, add_function, list) ||
                               any_child_expression(node, add_functions, list));
}

} // namespace

List* functions_in(void* expression) {
    List* functions = NIL;
    add_functions(static_cast<Node*>(expression), static_cast<void*>(&functions));
    return functions;
}

Node* with_tableoid(Node* expression, Oid table) {
    return replace_tableoid(expression, &table);
}

Node* with_default_arguments(Node* expression) {
    return add_default_arguments(expression, nullptr);
}

} // namespace article_upsert
