// One call of one of the extension's functions.
#pragma once

#include "call/request_cache.h"
#include "rules/search_keys.h"
#include "statements/runner.h"

namespace article_upsert {

struct Call {
    const Request& request;
    const Table& table;
    StatementRunner statements;
    Evaluator evaluator;
    bool& last_was_insert;
    bool has_row_security;
    bool can_race; // another writer may do what this call's lookups do not show
    bool is_batch = false;
    int converting = no_column;      // the column whose input value is being converted
    const Match* conflict = nullptr; // the rows behind the last key conflict
    // Where the row in hand may be, if the caller keeps track; an update then leaves its new place
    // here. An index leads through every version that this transaction has made of a row.
    std::optional<RowVersion>* likely_place = nullptr;
};

// What became of one input.
struct Outcome {
    Action action;
    Row row = {}; // in the reported columns; empty if there is no row
    const ErrorData* error = nullptr;
    const Match* conflict = nullptr;
};

// Runs body on a relation from open_target, which it then closes. The memory context stays the
// caller's.
void run_call(Relation relation, const RequestSpec& spec, FunctionRef<void(Call&)> body);

} // namespace article_upsert
