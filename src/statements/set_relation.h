// The relation from which the set statements of one SPI connection read their input.
#pragma once

#include "statements/statement.h"

namespace article_upsert {

// It is registered with SPI once and then changed in place, so an error leaves nothing to undo.
class SetRelation {
public:
    // This must be called before a statement that reads the relation is parsed or run.
    void describe(TupleDesc type);

    void fill(Tuplestorestate* rows) { relation_->reldata = rows; }

private:
    MemoryContext context_ = CurrentMemoryContext;
    EphemeralNamedRelation relation_ = nullptr;
};

} // namespace article_upsert
