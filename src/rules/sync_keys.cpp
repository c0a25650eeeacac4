#include "rules/sync_keys.h"

#include "rules/scope_keys.h"

namespace article_upsert {
namespace {

// Only the rows of one shard can be read at one instant.
void require_one_shard(const Table& table, const ColumnSet& scope) {
    if (table.can.share_snapshots ||
        (table.routing_column != no_column && scope.has(table.routing_column)))
        return;
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("cannot sync more than one shard of table \"%s\"", table.name),
            table.routing_column != no_column
                ? errhint("Give the distribution column \"%s\" in option \"scope\".",
                          table.column_name(table.routing_column))
                : errhint("Option \"scope\" must give the distribution column, and this table has "
                          "none. Use upsert."));
}

} // namespace

const SyncKeys* resolve_sync_keys(const Table& table, const KeyChoice& choice,
                                  const RequestOptions& options) {
    auto* keys = make<SyncKeys>();
    keys->all = choice;
    keys->scope_columns = selecting_columns(table, options.scope.columns, "scope");
    keys->within_columns = selecting_columns(table, options.within.columns, "within");
    require_one_shard(table, keys->scope_columns);

    if (!keys->scope_columns.empty())
        keys->scope = keys->all.add(table, selecting_key(table, keys->scope_columns));
    if (!keys->within_columns.empty())
        keys->within =
            keys->all.add(table, selecting_key(table, keys->scope_columns | keys->within_columns));

    for (const Key& index : table.unique_indexes)
        if (keys->all.has_room_for(index))
            keys->all.add(table, index);
    for (int number = 0; const Key& key : keys->all.keys) {
        if (OidIsValid(key.index))
            keys->unique.add(number);
        number++;
    }
    return keys;
}

ColumnSet columns_read_by_sync(const Table& table, const SyncKeys& keys) {
    ColumnSet read = table.sources_of(table.generated); // for a dry run
    for (const Key& key : keys.all.keys)
        read |= key.reach;
    for (const SelfReference& reference : table.self_references)
        read |= reference.referenced.reach | reference.referring.reach;
    return read;
}

} // namespace article_upsert
