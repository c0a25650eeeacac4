// A Request is a call's keys and options, resolved against its table.
#pragma once

#include "catalog/key.h"
#include "rules/column_rule.h"
#include "rules/options.h"

namespace article_upsert {

struct VersionColumn {
    int column;
    Oid order; // a B-tree comparison function
};

// This describes the column that marks a row as deleted.
struct SoftDelete {
    int column = no_column;
    Expr* mark = nullptr;               // true, or now()
    NullableDatum no_mark = null_value; // false, or NULL

    bool is_used() const { return column != no_column; }
    bool is_marked(Row row) const {
        return is_used() && !row[column].isnull &&
               (no_mark.isnull || DatumGetBool(row[column].value));
    }
};

// A sync searches by more than the call's keys.
struct SyncKeys {
    KeyChoice all; // the call's keys come first
    KeySet unique; // those that are unique indexes: all of the table's, as far as there is room
    ColumnSet scope_columns;
    ColumnSet within_columns;
    int scope = no_key;  // compares the scope's columns
    int within = no_key; // compares those and the columns of "within"
};

struct Request {
    const Table& table;
    KeyChoice choice;
    const SyncKeys* sync = nullptr;
    const KeyChoice* all_keys = nullptr; // if statements can name more than the call's keys
    int scope_key = no_key;              // among those, if the keys of an upsert are narrowed by it
    ColumnSet selecting = {};            // the columns of "scope" and "within"

    std::span<ColumnRule> rules = {}; // by column
    Vector<Oid> functions = {};       // the users' functions among those rules
    Vector<VersionColumn> version = {};
    bool ties_are_stale = false;
    bool inserts = true;
    SoftDelete soft_delete = {};
    Vector<const char*> ignored_fields = {}; // those with the rule "ignore" that are no columns
    bool ignores_other_fields = false;

    // These sets follow from the rules.
    ColumnSet kept = {};               // never changed by an update
    ColumnSet not_as_given = {};       // an update may leave something else here than the input
    ColumnSet computed_on_insert = {}; // an insert may store something else here than the input
    ColumnSet inserted_over_default = {};
    ColumnSet following_changes = {}; // see RuleKind::follows_changes
    ColumnSet checked = {};           // their rules can refuse an input or find it stale
    ColumnSet version_columns = {};

    // These follow from the keys.
    ColumnSet identifying = {};      // the primary key and all that keys read
    ColumnSet text_keys = {};        // the string columns that make up the values of keys
    ColumnSet otherwise_unique = {}; // all that the other unique indexes read
    KeySet single_row_keys = {};     // see Key::finds_one_row
    KeySet unprotected_keys = {};    // see Key::stops_races

    // The results need these.
    ColumnSet returned = {}; // the columns that the caller asks for
    ColumnSet reported = {}; // the returned columns, and the id if the result has one
    ColumnSet compared = {}; // an update may change these unasked, which "changed" has to show
    TupleDesc record_type = nullptr; // of the returned columns, where the result has them as JSON

    ColumnSet always_read = {}; // read from a matched row, besides the input's columns

    // Returns whether a delete that matches nothing leaves a marked row, which no late event can
    // revive.
    bool inserts_deletes() const { return inserts && soft_delete.is_used() && !version.empty(); }

    std::span<const Key> keys() const { return {choice.keys.data(), choice.keys.size()}; }

    // Returns the keys that a statement can name.
    const KeyChoice& searchable() const { return all_keys != nullptr ? *all_keys : choice; }
    std::span<const Key> searchable_keys() const {
        return {searchable().keys.data(), searchable().keys.size()};
    }
};

struct FieldValue;

// This is one input, converted to its columns' types. Columns that it does not give are NULL in the
// row.
struct InputRow {
    Row row;
    const ColumnSet* given;
    bool deletes = false;
    // In a dry run, it has a NULL in place of a reference to a row that a real run would insert.
    bool is_tentative = false;
    // It has one of these for each list in option "children", or NULL if it gives none of them.
    const FieldValue* lists = nullptr;
};

// The result is in the current memory context.
const Request* resolve_request(const Table& table, KeyChoice choice, const RequestOptions& options);

} // namespace article_upsert
