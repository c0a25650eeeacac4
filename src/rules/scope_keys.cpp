#include "rules/scope_keys.h"

#include "catalog/names.h"

namespace article_upsert {

bool compares_scope(const Key& key, const Key& scope) {
    return std::all_of(scope.parts.begin(), scope.parts.end(), [&](const KeyPart& wanted) {
        return std::any_of(key.parts.begin(), key.parts.end(), [&](const KeyPart& part) {
            return part.column == wanted.column && part.equality == wanted.equality &&
                   part.collation == wanted.collation;
        });
    });
}

ColumnSet selecting_columns(const Table& table, Names names, const char* option) {
    ColumnSet columns;
    for (const char* name : names) {
        int column = require_column(table, name, option);
        if (table.generated.has(column))
            ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("option \"%s\" cannot name generated column \"%s\"", option, name),
                    errhint("Name the columns that it is computed from."));
        columns.add(column);
    }
    return columns;
}

Key selecting_key(const Table& table, const ColumnSet& columns) {
    Key key = key_of_columns(table, columns);
    key.nulls_not_distinct = true;
    return key;
}

void narrow_keys_to_scope(Request& request, const ScopeOption& scope) {
    request.selecting = selecting_columns(request.table, scope.columns, "scope");
    Key scope_key = selecting_key(request.table, request.selecting);

    KeyChoice& choice = request.choice;
    for (Key& key : choice.keys)
        if (!compares_scope(key, scope_key))
            request.scope_key = key.narrowed_by = static_cast<int>(choice.keys.size());
    if (request.scope_key == no_key)
        return;

    auto* all = make<KeyChoice>(choice);
    all->append(scope_key);
    choice.part_count = all->part_count;
    request.all_keys = all;
}

KeyChoice keys_within_scopes(const Table& table, const KeyChoice& named, const ColumnSet& scope) {
    Key scope_key = selecting_key(table, scope);
    KeyChoice choice;
    choice.updates_primary_key = named.updates_primary_key;
    for (Key key : named.keys) {
        if (compares_scope(key, scope_key)) {
            choice.add(table, key);
            continue;
        }
        // Its sources stay as they are, since those say whether an input gives the key.
        Vector<KeyPart> parts(key.parts.begin(), key.parts.end());
        parts.insert(parts.end(), scope_key.parts.begin(), scope_key.parts.end());
        key.parts = elements(parts);
        key.reach |= scope;
        key.index = InvalidOid;
        choice.append(key);
    }
    return choice;
}

} // namespace article_upsert
