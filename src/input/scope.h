// A call's scope is the rows that it is about: those with the values of the option "scope".
#pragma once

#include "rules/column_filter.h"
#include "rules/request.h"
#include "input/scope_list.h"

namespace article_upsert {

// This holds a value for each of some columns, as do the options "scope" and "park".
struct ColumnValues {
    ColumnSet columns;
    Row row;
};

// Converts the values as those of an input. The option may be NULL.
ColumnValues read_column_values(const Table& table, JsonbContainer* option, const char* name);

class Scope {
public:
    // The children of several parents have a list of scopes in place of the option.
    Scope(const Request& request, const Options& options, const ScopeList* list = nullptr);

    const ColumnValues& values() const { return values_; }

    bool holds(Row row) const { return list_ != nullptr ? list_->holds(row) : filter_.passes(row); }

    // Returns whether the scope holds the row, and the row has the same values for "within" as the
    // other.
    bool holds_like(Row row, Row other) const;

    // Gives the input the values that it lacks.
    void complete(InputRow& input) const;

    // Refuses a completed input that is outside the scope, or has no value for "within".
    void check(const InputRow& input) const;

private:
    const Table& table_;
    const ScopeList* list_;
    ColumnSet within_columns_;
    ColumnValues values_;
    ColumnFilter filter_;
};

} // namespace article_upsert
