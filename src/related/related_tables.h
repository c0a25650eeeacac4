// Serves the options "lookup" and "children" of one call, through inner calls on the other tables.
// Nothing here locks, matches, writes or recovers in a way of its own.
#pragma once

#include "related/list_source.h"
#include "related/lookup.h"
#include "write/relations.h"

namespace article_upsert {

// If the call has either option, checks it against all tables and makes the call use it.
void relate_tables(Call& call);

// The inputs of a call that writes children come from here.
struct ParentLists {
    const ListLink& link;
    const ListSource& source;
    const ScopeList& scopes; // one for each list
};

class RelatedTables final : public Relations {
public:
    // Makes the call use it.
    RelatedTables(Call& call, const Links& links, const ParentLists* parents = nullptr);

    std::span<const ExtraField> fields() const override { return {fields_.data(), fields_.size()}; }
    const ColumnSet& columns() const override { return read_by_lookups_; }
    void complete(const RowReader& reader, const RawRow& raw, InputRow& input, int& failed_column,
                  const ColumnSet* wanted) override;
    const FieldValue* lists_of(const RowReader& reader) const override;
    RowSource& looking_ahead(RowSource& source, BulkCall& bulk) override;

    bool write_children(BulkCall& bulk, SetMembers members) override;
    void compare_children(SetMembers members) override;
    void delete_children(std::span<const Row> parents) override;

private:
    class LookingAhead;

    void order_lookups();
    // Does what "complete" does for the columns, but with only so many of the lookups.
    void complete_columns(const RowReader& reader, const RawRow& raw, InputRow& input,
                          int& failed_column, const ColumnSet* wanted, size_t lookups);
    void place_child(const RawRow& raw, InputRow& input, int& failed_column);
    ColumnSet needed_lookups(const InputRow& input, const ColumnSet* wanted) const;

    Call& call_;
    const Links& links_;
    const ParentLists* parents_;
    Vector<ExtraField> fields_;
    const Scope* scope_ = nullptr; // is set if lookups may need the values of "scope"
    std::optional<FieldConversion> position_;

    // A lookup may need the column of another, and then comes in a later round.
    Vector<Lookup*> lookups_;
    Vector<size_t> round_ends_;
    ColumnSet read_by_lookups_;
    const QueryWatch* batch_watch_ = nullptr; // says when answers found in advance become unsafe
};

} // namespace article_upsert
