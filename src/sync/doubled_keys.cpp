#include "sync/doubled_keys.h"

#include "catalog/names.h"
#include "sync/key_sort.h"

namespace article_upsert {
namespace {

// In the sort, an input's tag is its position, so the rows come first.
constexpr int32 tag_of_rows = 0;

[[noreturn]] void report_doubled_key(SyncState& sync, const Key& key, Row parts, int32 position) {
    const char* value = search_label(sync.table, key, parts);
    sync.error_context.set(position);
    ereport(ERROR, errcode(ERRCODE_UNIQUE_VIOLATION),
            errmsg("another row of table \"%s\" keeps a key that the input needs", sync.table.name),
            errdetail("Two rows would have key %s after the sync.", value),
            errhint("Give the other row another value, or delete it. With a unique index on the "
                    "key, this input could be rejected alone."),
            error_table(sync.table));
}

void check_key(SyncState& sync, SyncPlan& plan, StoredRows& now, int key) {
    KeySort sort(sync.key(key), 1);
    for (int bucket = 0; bucket < now.buckets().count(); bucket++)
        sync.for_each_record(now.buckets()[bucket], [&](std::span<char> record) {
            if (Row parts = sync.make_parts(); sync.entry_of(key, now.unpack(record).row, parts))
                sort.add(parts, tag_of_rows);
        });
    plan.for_each_taken_value(
        key, [&](int64 position, Row parts) { sort.add(parts, static_cast<int32>(position)); });

    // Rows that had the same value before may keep it.
    sort.for_each_group([&](Row parts, std::span<const int32> tags) {
        if (tags.size() > 2 && tags[1] == tag_of_rows && tags.back() != tag_of_rows)
            report_doubled_key(sync, sync.key(key), parts, tags.back());
    });
}

} // namespace

void refuse_doubled_keys(SyncState& sync, Feed& feed, SyncPlan& plan) {
    if (plan.contested_keys().empty() || plan.writes().empty())
        return;
    StoredRows now(sync, feed, GetTransactionSnapshot());
    for (int key : plan.contested_keys())
        check_key(sync, plan, now, key);
    now.close();
}

} // namespace article_upsert
