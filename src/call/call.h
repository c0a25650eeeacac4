// One call of one of the extension's functions.
#pragma once

#include "call/request_cache.h"
#include "rules/search_keys.h"
#include "statements/runner.h"
#include "input/scope.h"

namespace article_upsert {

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

    // Returns the columns of a stored row that are needed to apply an input with these fields.
    ColumnSet needed_for(const ColumnSet& given) const {
        return given | request.always_read | only_if.columns();
    }
};

// Runs body on a relation from open_target, which it then closes. The memory context stays the
// caller's.
void run_call(Relation relation, const RequestSpec& spec, const Options& options,
              FunctionRef<void(Call&)> body);

} // namespace article_upsert
