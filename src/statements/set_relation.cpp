#include "statements/set_relation.h"

namespace article_upsert {

void SetRelation::describe(TupleDesc type) {
    if (relation_ == nullptr) {
        MemoryContext caller = MemoryContextSwitchTo(context_);
        auto* relation = make<EphemeralNamedRelationData>();
        relation->md.name = pstrdup(set_relation_name);
        relation->md.enrtype = ENR_NAMED_TUPLESTORE;
        relation->md.enrtuples = 1; // so that the planner makes it the outer side of every join
        if (int result = SPI_register_relation(relation); result != SPI_OK_REL_REGISTER)
            elog(ERROR, "SPI_register_relation failed: %s", SPI_result_code_string(result));
        MemoryContextSwitchTo(caller);
        relation_ = relation;
    }
    relation_->md.tupdesc = type;
}

} // namespace article_upsert
