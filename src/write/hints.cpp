#include "write/hints.h"

#include "pg/errors.h"

namespace article_upsert {
namespace {

bool draws_from_sequence(const Column& column) {
    Node* value = strip_implicit_coercions(reinterpret_cast<Node*>(column.default_value));
    return IsA(value, NextValueExpr) ||
           (IsA(value, FuncExpr) && castNode(FuncExpr, value)->funcid == F_NEXTVAL);
}

// An error is being raised, so this must not read the catalogs.
void hint_at_sequence(const Table& table, const Decision& insert, const char* index) {
    for (const Key& key : table.unique_indexes) {
        if (strcmp(key.name, index) != 0)
            continue;
        for (int column : (key.sources & table.with_volatile_default) - insert.written)
            if (draws_from_sequence(table.columns[column]))
                errhint("The sequence of column \"%s\" is behind the table. Move it past the "
                        "largest value with setval.",
                        table.column_name(column));
    }
}

void add_hint(const Table& table, const Decision& decision, bool in_batch, const ErrorData& error) {
    if (error.hint != nullptr || error.constraint_name == nullptr)
        return;
    if (error.sqlerrcode == ERRCODE_UNIQUE_VIOLATION && decision.write == Write::insert_row)
        hint_at_sequence(table, decision, error.constraint_name);
    else if (!in_batch || error.table_name == nullptr || strcmp(error.table_name, table.name) != 0)
        return;
    else if (error.sqlerrcode == ERRCODE_UNIQUE_VIOLATION)
        errhint("If another input gives the value up, call upsert_sync with \"delete\": false, "
                "which puts the writes in order.");
    else if (!table.self_references.empty() && decision.write != Write::delete_row)
        errhint("If the row that it refers to comes later in the input, call upsert_sync with "
                "\"delete\": false, which puts the writes in order.");
}

} // namespace

void with_write_hints(const Call& call, const Decision& decision, bool in_batch,
                      FunctionRef<void()> write) {
    MemoryContext context = CurrentMemoryContext;
    auto on_report = [&] {
        if (geterrcode() == ERRCODE_UNIQUE_VIOLATION ||
            geterrcode() == ERRCODE_FOREIGN_KEY_VIOLATION)
            add_hint(call.table, decision, in_batch, *in_context(context, CopyErrorData));
    };
    with_error_context(on_report, write);
}

} // namespace article_upsert
