// What batches and syncs ask of the options "lookup" and "children". The answers come from
// related/, which makes calls of its own on the other tables.
#pragma once

#include "input/row_reader.h"
#include "input/row_source.h"
#include "write/set_statements.h"

namespace article_upsert {

class Relations : public RowCompleter {
public:
    // Returns a source of the same rows, which looks up what many of them need at once.
    virtual RowSource& looking_ahead(RowSource& source, BulkCall& bulk) = 0;

    // Takes members whose rows are locked and written. Syncs their lists, and notes in each
    // decision which have changed. Returns false if the writes must be rolled back, as
    // SetStatements does.
    virtual bool write_children(BulkCall& bulk, SetMembers members) = 0;

    // Makes the decisions what write_children would make them, but only reads.
    virtual void compare_children(SetMembers members) = 0;

    // Takes locked rows that are about to be deleted.
    virtual void delete_children(std::span<const Row> parents) = 0;
};

// These two do as the methods of their names, for any call. The second takes a single input.
inline RowSource& looking_ahead(RowSource& source, BulkCall& bulk) {
    Relations* relations = bulk.call.relations;
    return relations != nullptr ? relations->looking_ahead(source, bulk) : source;
}
inline void write_children(BulkCall& bulk, const Input& input, Decision& decision) {
    if (input.keyed.input.lists == nullptr)
        return;
    SetMember member = {.input = &input, .decision = decision};
    std::array<SetMember*, 1> members = {&member};
    bulk.call.relations->write_children(bulk, members);
    decision = member.decision;
}

} // namespace article_upsert
