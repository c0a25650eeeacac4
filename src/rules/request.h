// A call's keys and options, resolved against its table.
#pragma once

#include "catalog/key.h"

namespace article_upsert {

using Names = std::span<const char* const>;

// The options as the caller wrote them.
struct Options {
    Names insert_only = {};
    Names set_once = {};
    Names merge = {};
    Names merge_shallow = {};
    Names touch = {};
    const char* version = nullptr;
    Names return_columns = {};
};

struct Request {
    const Table& table;
    KeyChoice choice;

    ColumnSet kept = {}; // never changed by an update
    ColumnSet set_once = {};
    ColumnSet deep_merged = {};
    ColumnSet merged = {}; // in either way
    ColumnSet touched = {};
    std::span<Expr*> touch_values = {}; // by column: now(), as the column's type
    int version = no_column;
    Oid version_order = InvalidOid; // a B-tree comparison function

    ColumnSet recorded = {};     // what "record" holds
    ColumnSet reported = {};     // those, and the id
    ColumnSet identifying = {};  // the primary key and all that keys read
    ColumnSet not_as_given = {}; // an update may leave in these something else than the input
    // What is read by unique indexes that are not among the keys.
    ColumnSet otherwise_unique = {};
    KeySet single_row_keys = {};  // see Key::finds_one_row
    KeySet unprotected_keys = {}; // see Key::stops_races

    TupleDesc record_type = nullptr; // NULL if nothing is recorded

    std::span<const Key> keys() const { return {choice.keys.data(), choice.keys.size()}; }

    // A patch is not the document, so a domain's constraints do not apply to it.
    SqlType type_of_input(int column) const {
        const Column& described = table.columns[column];
        return merged.has(column) ? described.base : SqlType{described.type, described.typmod};
    }

    // The columns of a stored row that are needed to apply an input with these fields.
    ColumnSet needed_for(const ColumnSet& given) const { return given | reported | identifying; }
};

// One input, typed. Columns that it does not give are NULL in the row.
struct InputRow {
    Row row;
    const ColumnSet* given;
};

// The result is in the current memory context.
const Request* resolve_request(const Table& table, KeyChoice choice, const Options& options);

} // namespace article_upsert
