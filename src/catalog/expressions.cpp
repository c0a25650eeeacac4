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

} // namespace

Node* with_default_arguments(Node* expression) {
    return add_default_arguments(expression, nullptr);
}

} // namespace article_upsert
