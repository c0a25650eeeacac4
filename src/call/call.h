// One call of one of the extension's functions.
#pragma once

#include "call/request_cache.h"
#include "rules/search_keys.h"
#include "statements/runner.h"
#include "input/scope.h"

namespace article_upsert {

class Relations;

// A table that a call reaches through "lookup" or "children", at any depth.
struct RelatedTable {
    enum class Use : uint8 {
        looked_up,
        looked_up_or_inserted,
        children,
    };

    Oid root; // of its partition tree
    Use use;
};

struct RelatedTraits {
    std::span<const RelatedTable> tables = {};
    ColumnSet referenced = {}; // the columns that children refer to
    bool needs_order = false;  // each input must be done with before the next is read
};

struct Call {
    const Request& request;
    const Table& table;
    const Options& options;
    StatementRunner statements;
    Evaluator evaluator;
    RequestHistory& history;
    bool has_row_security;
    bool can_race;                // another writer may do what this call's lookups do not show
    ColumnFilter only_if = {};    // with "unless" in it
    const Scope* scope = nullptr; // if upsert has the option; a sync keeps its own
    bool has_warned_of_version = false;

    // These are set by related/, for the options "lookup" and "children".
    Relations* relations = nullptr;
    const RelatedTraits* related = nullptr;
    const Call* outer = nullptr;       // is the call that this one serves
    const Call* inner = nullptr;       // is serving this one just now
    const ScopeList* scopes = nullptr; // if it syncs children, it has one for each parent

    bool has_children() const { return !options.children.empty(); }

    // A dry run goes on past its limits, but an inner call has to fail as it really would.
    bool only_warns() const { return options.dry_run && outer == nullptr; }

    // Returns the columns of a stored row that are needed to apply an input with these fields.
    ColumnSet needed_for(const ColumnSet& given) const {
        ColumnSet needed = given | request.always_read | only_if.columns();
        if (related != nullptr)
            needed |= related->referenced;
        return needed;
    }
};

// Runs body on a relation from open_target, which it then closes. The memory context stays the
// caller's.
void run_call(Relation relation, const RequestSpec& spec, const Options& options,
              FunctionRef<void(Call&)> body);

} // namespace article_upsert
