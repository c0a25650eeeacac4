// The rows that a sync is about: those with the values of the option "scope".
#pragma once

#include "call/call.h"

namespace article_upsert {

// Some columns with a value for each, as in the options "scope" and "park".
struct ColumnValues {
    ColumnSet columns;
    Row row;
};

// The option may be NULL. Values are converted as an input's would be, or "exactly" as in
// exactness.h.
ColumnValues read_column_values(const Table& table, JsonbContainer* option, const char* name,
                                bool exactly = false);

class Scope {
public:
    explicit Scope(const Call& call);

    const ColumnValues& values() const { return values_; }

    bool holds(Row row) const { return filter_.passes(row); }

    // Whether it holds the row, and the row has the same values for "within" as the other.
    bool holds_like(Row row, Row other) const;

    // Gives the input the values that it lacks.
    void complete(InputRow& input) const;

    // Refuses a completed input that is outside the scope, or has no value for "within".
    void check(const InputRow& input) const;

private:
    const Table& table_;
    const SyncKeys& keys_;
    ColumnValues values_;
    ColumnFilter filter_;
};

} // namespace article_upsert
