#include "statements/remote.h"

#include "pg/errors.h"
#include "pg/settings.h"

namespace article_upsert {

namespace {

void in_subtransaction(FunctionRef<void()> body) {
    try_in_subtransaction(
        [&] {
            body();
            return true;
        },
        [](const ErrorData& /*unused*/) { return false; });
}

bool can_be_element(SqlType base) {
    return OidIsValid(get_array_type(base.type)) && !type_is_array(base.type) &&
           !type_is_rowtype(base.type);
}

} // namespace

bool fits_in_arrays(const Table& table, std::span<const Key> keys, const StatementKind& kind) {
    bool fits = kind.command != Command::insert;
    for (int column : kind.written)
        fits = fits && can_be_element(table.columns[column].base);
    for (int key : compared_keys(keys, kind.keys))
        for (const KeyPart& part : keys[key].parts)
            fits = fits && can_be_element(part.base);
    return fits;
}

// Outside a transaction block Citus may commit each statement on the worker at once. Another
// transaction could then change a row between our lock and our update. A subtransaction counts
// as a block.
void in_remote_transaction(FunctionRef<void()> body) {
    IsTransactionBlock() ? body() : in_subtransaction(body);
}

void run_remotely(const Statement& statement, FunctionRef<void()> execute) {
    // If a write fails on two copies, Citus can roll the second back only to the savepoint that
    // was made last. After a rollback to an earlier one, the next statement hangs.
    bool writes_copies =
        statement.table->routing_column == no_column &&
        (!statement.kind.written.empty() || statement.kind.command == Command::delete_row);
    with_settings(
        {
            {"plan_cache_mode", "auto"}, // most generic plans cannot be routed
            {"DateStyle", "ISO"},        // values travel as text
            {"IntervalStyle", "postgres"},
            {"extra_float_digits", "3"},
        },
        [&] { writes_copies ? in_subtransaction(execute) : execute(); });
}

} // namespace article_upsert
