#include "catalog/implied_keys.h"

namespace article_upsert {
namespace {

bool involves_time(Node* node, void* /*unused*/) {
    if (node == nullptr)
        return false;
    bool has_type = !IsA(node, List) && !IsA(node, CaseWhen);
    if (has_type && TypeCategory(exprType(node)) == TYPCATEGORY_DATETIME)
        return true;
    return any_child_expression(node, involves_time, nullptr);
}

// Returns whether a later call will get the same default, and so find the row again by it. That
// holds for current_setting('app.tenant'), but not for nextval() or current_date.
bool has_steady_default(const Table& table, int column) {
    return table.with_default.has(column) && !table.with_volatile_default.has(column) &&
           !involves_time(reinterpret_cast<Node*>(table.columns[column].default_value), nullptr);
}

ColumnSet without_steady_default(const Table& table, const ColumnSet& columns) {
    ColumnSet unsteady;
    for (int column : columns)
        if (!has_steady_default(table, column))
            unsteady.add(column);
    return unsteady;
}

// Returns whether the index stops two calls that insert the same key at once. It does only if both
// rows get the same value in each column that the calls leave out. A default that is not steady
// differs, and NULLs do not collide. A NOT NULL column with no default must be getting the tenant
// from a trigger, which gives both the same.
bool racers_agree_on(const Table& table, const Key& index, const ColumnSet& left_out) {
    for (int column : left_out)
        if (table.with_default.has(column) ||
            !(table.columns[column].not_null || index.nulls_not_distinct))
            return false;
    return true;
}

// Adds the unique indexes that have these columns and more, and returns whether there were any.
bool add_wider_indexes(const Table& table, KeyChoice& choice, const ColumnSet& columns,
                       const ColumnSet& supplied) {
    Vector<Key> complete;
    Vector<Key> incomplete;
    ColumnSet unmatched;

    for (const Key& index : table.unique_indexes) {
        ColumnSet further = index.sources - columns;
        // An index on (slug, title) is no key for the slug, as the call may change the title.
        if (!index.sources.includes(columns) || further.overlaps(supplied))
            continue;

        ColumnSet left_out = without_steady_default(table, further);
        if (left_out.empty()) {
            complete.push_back(index);
        } else {
            incomplete.push_back(key_without(table, index, left_out));
            incomplete.back().stops_races &= racers_agree_on(table, index, left_out);
            unmatched |= left_out;
        }
    }

    if (complete.empty())
        choice.left_to_row_security |= unmatched;
    for (const Key& key : complete.empty() ? incomplete : complete)
        choice.add(table, key);
    return !complete.empty() || !incomplete.empty();
}

} // namespace

KeyChoice choose_implied_keys(const Table& table, std::initializer_list<ColumnSet> keys,
                              const ColumnSet& supplied) {
    KeyChoice choice;
    choice.updates_primary_key = true;
    choice.locks_table_itself = true;

    for (const ColumnSet& columns : keys) {
        Vector<Key> exact = indexes_on(table, columns);
        for (const Key& key : exact)
            choice.add(table, key);
        if (exact.empty() && !add_wider_indexes(table, choice, columns, supplied))
            choice.add(table, key_of_columns(table, columns));
    }
    return choice;
}

} // namespace article_upsert
