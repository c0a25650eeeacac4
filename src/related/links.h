// The options "lookup" and "children", resolved against the foreign keys of all their tables.
//
// A "family" is a parent with its children of all depths.
//
// Each call resolves the options anew, before it writes. It then holds a lock on every one of the
// tables, so nothing here can be outdated by DDL.
#pragma once

#include "call/call.h"
#include "catalog/foreign_keys.h"

namespace article_upsert {

// A call that serves another, on a related table.
struct InnerCall {
    Oid table;
    Options options;
    std::string_view signature; // see RequestSpec

    // Opens the table, and runs body with the inner call.
    void run(Call& outer, FunctionRef<void(Call&)> body) const;
};

struct LookupLink {
    // This is a column of the referenced table, and the field that gives its value.
    struct Part {
        const char* name;
        SqlType type;
        const char* field;
    };

    int column;
    ForeignKey key;
    Vector<Column> referenced; // describes the columns that the foreign key refers to
    Vector<Part> by;
    bool inserts; // "missing" is "insert", although a dry run inserts nothing
    // The foreign key's other columns need not be given, as the looked-up value names one row.
    bool is_unique_alone;
    const char* table_name;
    InnerCall call;
};

struct Links;

struct ListLink {
    const ChildrenOption* option;
    int number; // among the lists of the option, and in Decision::changed_lists
    ForeignKey key;
    int position_column = no_column;
    // The lists of several parents could meet in ways that one sync for all would not notice.
    bool takes_one_parent = false;
    Vector<Oid> refers_to = {}; // the roots of the tables that its other foreign keys lead to
    InnerCall writing = {};
    InnerCall comparing = {};
    InnerCall deleting = {};
    const Links* links = nullptr; // of the children themselves
};

struct Links {
    Vector<LookupLink> lookups;
    Vector<ListLink> lists;      // a table comes after those that it refers to
    Vector<RelatedTable> tables; // of all depths
    Vector<Oid> refers_to;       // as in ListLink, for the children of all depths
    RelatedTraits traits;
};

// Checks the options against all the tables, and so raises their errors before any write.
const Links* resolve_links(Call& call);

} // namespace article_upsert
