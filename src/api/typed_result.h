// This makes the result rows of upsert and upsert_sync: (ord, action, new, old, changed, error).
#pragma once

#include "input/raw_row.h"
#include "rules/decision.h"
#include "call/call.h"

namespace article_upsert {

// Takes the target's row type.
TupleDesc typed_result_type(Oid row_type);

class TypedPacker {
public:
    TypedPacker(const Call& call, TupleDesc type)
        : request_(call.request), lists_(call.options.children), type_(type) {}

    // Position 0 is for a row that no input stands for.
    HeapTuple pack(int64 position, const Decision& decision, const RawRow* input) const;

private:
    NullableDatum shown(Row row) const;
    NullableDatum old_row(const Decision& decision) const;
    NullableDatum changed_columns(const Decision& decision) const;

    const Request& request_;
    const Vector<ChildrenOption>& lists_;
    TupleDesc type_;
};

} // namespace article_upsert
