#include "sync/stored_rows.h"

#include "write/row_statements.h"

namespace article_upsert {
namespace {

// A search through an index costs about as much as scanning so many rows.
constexpr double scanned_rows_per_search = 8;

// So few inputs search whatever the estimate of the table, which may be far out of date.
constexpr int32 always_searching_inputs = 16384;

constexpr int32 max_queued_searches = 4096;
constexpr size_t max_queued_bytes = size_t{4} * 1024 * 1024;

} // namespace

StoredRows::StoredRows(SyncState& sync, Feed& feed, Snapshot snapshot, bool drops_repeats)
    : sync_(sync), feed_(feed), columns_(sync.call.needed_for(feed.given())),
      repeats_(sync, feed, drops_repeats),
      buckets_(feed.buckets().count(), memory_budget(feed.is_in_memory() ? 16 : 4)),
      leading_{.parts = sync.make_parts()} {
    auto read = [&] {
        snapshot_ = RegisterSnapshot(GetActiveSnapshot());
        if (const ScopeList* scopes = sync.call.scopes)
            scopes->in_order().size() == 1 ? scan_scope() : search();
        else
            has_useful_indexes() && !is_feed_most_of_table() ? search() : scan_scope();
    };
    in_one_snapshot(read, snapshot);
    repeats_.finish();
}

// Whether indexes lead to all the rows that matter, so that the rest of the scope need not be read.
bool StoredRows::has_useful_indexes() const {
    if (!sync_.table.can.share_snapshots)
        return false;
    for (int key : feed_.used_keys())
        if (!OidIsValid(sync_.key(key).index))
            return false;
    // No input's key leads to a keyless row, which a check after others' writes has to find.
    if (!sync_.options.delete_missing)
        return sync_.options.keyless == Keyless::error || !sync_.watch.other_writes.any();
    if (sync_.keys.within == no_key)
        return false;

    // An index on the scope alone would have every search read the whole scope.
    const ColumnSet& within = sync_.keys.within_columns;
    return std::any_of(
        sync_.table.index_columns.begin(), sync_.table.index_columns.end(),
        [&](std::span<const int> index) {
            auto beyond_scope = std::find_if(index.begin(), index.end(), [&](int column) {
                return !sync_.keys.scope_columns.has(column) || within.has(column);
            });
            return beyond_scope != index.end() && within.has(*beyond_scope);
        });
}

bool StoredRows::is_feed_most_of_table() const {
    if (feed_.is_in_memory() && feed_.size() <= always_searching_inputs)
        return false;
    Relation relation = relation_open(sync_.table.oid, NoLock);
    double rows = relation->rd_rel->reltuples;
    relation_close(relation, NoLock);
    return rows >= 0 && rows < scanned_rows_per_search * feed_.size();
}

void StoredRows::scan_scope() {
    SearchKeys search = {.parts = sync_.make_parts()};
    // No statement can name many scopes, so their rows are picked from the whole table.
    const ScopeList* scopes = sync_.call.scopes;
    bool has_many_scopes = scopes != nullptr && scopes->in_order().size() > 1;
    if (sync_.keys.scope != no_key && !has_many_scopes) {
        search.used.add(sync_.keys.scope);
        sync_.entry_of(sync_.keys.scope,
                       scopes != nullptr ? (*scopes)[scopes->in_order().front()]
                                         : sync_.scope.values().row,
                       search.parts);
    }
    sync_.call.statements.run({.command = Command::scan,
                               .keys = search.used,
                               .null_parts = null_parts(sync_.request, search, search.used),
                               .read = columns_},
                              {.key_parts = search.parts}, [&](const Fetched& row) {
                                  if ((scopes == nullptr || sync_.scope.holds(row.columns)) &&
                                      (found_ == nullptr || !is_found_again(row, HASH_FIND)))
                                      add(row);
                              });
}

// Whether a row that this key matches has the input's values for "within".
bool StoredRows::is_covered_by_within(const Key& key) const {
    const Key& within = sync_.key(sync_.keys.within);
    return std::all_of(within.parts.begin(), within.parts.end(), [&](const KeyPart& wanted) {
        return !sync_.keys.within_columns.has(wanted.column) ||
               std::any_of(key.parts.begin(), key.parts.end(), [&](const KeyPart& part) {
                   return part.column == wanted.column && part.equality == wanted.equality &&
                          part.collation == wanted.collation;
               });
    });
}

void StoredRows::search() {
    MemoryContext context = make_context("article_upsert searches");
    queue_context_ = in_context(context, [] { return make_context("article_upsert search keys"); });
    HASHCTL sizes = {};
    sizes.keysize = sizes.entrysize = sizeof(std::array<uint64, 2>);
    sizes.hcxt = context;
    found_ =
        hash_create("article_upsert found rows", 16, &sizes, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
    queued_kind_.for_set = true;
    queued_kind_.read = columns_;

    sync_.call.scopes != nullptr ? queue_scopes(*sync_.call.scopes) : queue_inputs();
    run_searches();
    if (has_given_up_)
        scan_scope();
    found_ = nullptr;
    MemoryContextDelete(context);
}

void StoredRows::queue_scopes(const ScopeList& scopes) {
    Row parts = sync_.make_parts();
    for (int32 number : scopes.in_order()) {
        sync_.entry_of(sync_.keys.scope, scopes[number], parts);
        queue_search(sync_.keys.scope, parts);
    }
}

void StoredRows::queue_inputs() {
    bool by_within = sync_.options.delete_missing;
    if (by_within)
        feed_.for_each_within([&](Row parts) { queue_search(sync_.keys.within, parts); });

    Buckets& inputs = feed_.buckets();
    for (int key : feed_.used_keys()) {
        if (by_within && feed_.fault_count() == 0 && is_covered_by_within(sync_.key(key)))
            continue;
        for (int bucket = 0; bucket < inputs.count() && !has_given_up_; bucket++)
            sync_.for_each_record(inputs[bucket], [&](std::span<char> record) {
                if (SearchKeys search = feed_.unpack(record).keyed.search; search.used.has(key))
                    queue_search(key, search.parts);
            });
    }
}

void StoredRows::queue_search(int key, Row parts) {
    KeySet keys = KeySet::of(key);
    PartSet nulls = null_parts(sync_.request, {.parts = parts}, keys);
    if (keys != queued_kind_.keys || nulls != queued_kind_.null_parts ||
        queued_.size() == max_queued_searches ||
        MemoryContextMemAllocated(queue_context_, false) > max_queued_bytes)
        run_searches();
    queued_kind_.keys = keys;
    queued_kind_.null_parts = nulls;

    in_context(queue_context_, [&] {
        queued_.push_back(sync_.make_parts());
        for (int number = sync_.key(key).first_part; const KeyPart& part : sync_.key(key).parts) {
            queued_.back()[number] = part.storage.copy(parts[number]);
            number++;
        }
    });
}

void StoredRows::run_searches() {
    if (queued_.empty())
        return;
    auto add_once = [&](const Fetched& row) {
        if (!is_found_again(row, HASH_ENTER) && sync_.scope.holds(row.columns))
            add(row);
    };
    auto run = [&](size_t first, size_t count) {
        auto operands = [&](size_t i) {
            return Operands{.key_parts = queued_[static_cast<int32>(first + i)]};
        };
        return sync_.call.statements.run_set(queued_kind_, count, operands, add_once);
    };
    has_given_up_ =
        has_given_up_ || !in_context(queue_context_, [&] {
            return sync_.searches.search(queued_kind_.keys.first(), queued_.size(), run);
        });
    queued_.truncate(0);
    MemoryContextReset(queue_context_);
}

bool StoredRows::is_found_again(const Fetched& row, HASHACTION action) {
    std::array<uint64, 2> place = {row.version.tableoid, row.version.ctid_number()};
    bool is_known = false;
    hash_search(found_, place.data(), action, &is_known);
    return is_known;
}

void StoredRows::add(const Fetched& row) {
    sync_.check_count(++count_, "rows in scope");
    RowHeader header;
    memset(static_cast<void*>(&header), 0, sizeof header);
    header.version.tableoid = row.version.tableoid;
    header.version.ctid = row.version.ctid;
    header.version.xmin = row.version.xmin;

    in_context(scratch_, [&] {
        int key = feed_.leading_key();
        if (key != no_key && sync_.entry_of(key, row.columns, leading_.parts))
            header.hash = bucket_hash(sync_, leading_, key);
        if (repeats_.take(header.hash, row))
            return;
        writer_.begin();
        writer_.put(header);
        writer_.put_row(sync_.table, row.columns, columns_);
        buckets_.append(header.hash, writer_.record());
    });
    MemoryContextReset(scratch_);
    sync_.tally.report_stage(count_, "reading the table");
}

Match StoredRows::unpack(std::span<char> record) const {
    RecordReader reader(record);
    RowVersion version = reader.get<RowHeader>().version;
    return {{}, version, reader.get_row(sync_.table), nullptr};
}

bool StoredRows::may_be_newer(const RowVersion& version) const {
    // The transaction ids of another node say nothing here.
    return !sync_.table.can.share_snapshots || is_newer(version, snapshot_);
}

void StoredRows::close() {
    buckets_.close();
    UnregisterSnapshot(snapshot_);
}

} // namespace article_upsert
