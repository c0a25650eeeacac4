// What the planner of the caller's statement has to know about our functions.
#include "pg/server.h"

namespace article_upsert {
namespace {

// In "FROM clicks, upsert(...)" the planner may put a Memoize node above the call, although the
// function is volatile. A row with the same arguments as an earlier one then gets that row's
// result, and is never written. The node's cache key is made of the relation's lateral_vars, which
// nothing else reads this late, and one that cannot be hashed rules the node out.
void forbid_memoize(RelOptInfo* rel) {
    if (rel != nullptr && rel->lateral_vars != NIL && !IsA(llast(rel->lateral_vars), Const))
        rel->lateral_vars = lappend(rel->lateral_vars, makeNullConst(VOIDOID, -1, InvalidOid));
}

} // namespace

extern "C" {

PG_FUNCTION_INFO_V1(upsert_support);
Datum upsert_support(PG_FUNCTION_ARGS) {
    auto* request = reinterpret_cast<Node*>(PG_GETARG_POINTER(0));
    // A call is costed before the joins around it are planned. It may be deep in a lateral
    // subquery, and the request does not say in which.
    if (IsA(request, SupportRequestCost))
        for (PlannerInfo* root = castNode(SupportRequestCost, request)->root; root != nullptr;
             root = root->parent_root)
            for (RelOptInfo* rel : std::span(root->simple_rel_array, root->simple_rel_array_size))
                forbid_memoize(rel);
    PG_RETURN_POINTER(nullptr);
}
}

} // namespace article_upsert
