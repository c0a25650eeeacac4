// The rows in scope as they stood at one instant, in the same buckets as the inputs that have their
// leading key. Rows that no input can match and that cannot be deleted may be left out.
#pragma once

#include "sync/record.h"
#include "sync/repeats.h"

namespace article_upsert {

// The start of a stored row's record.
struct RowHeader {
    uint32 hash; // of its values in Feed::leading_key, or 0 if it has none
    RowVersion version;
};

class StoredRows {
public:
    // Reads the table as the snapshot shows it, with all that this transaction has written.
    StoredRows(SyncState& sync, Feed& feed, Snapshot snapshot, bool drops_repeats = false);

    Repeats& repeats() { return repeats_; }

    Buckets& buckets() { return buckets_; }
    const ColumnSet& columns() const { return columns_; }
    Snapshot snapshot() const { return snapshot_; }
    int64 count() const { return count_; }

    // These are in the current memory context, and have no keys yet.
    Match unpack(std::span<char> record) const;
    Match row_at(Buckets::Location location) { return unpack(buckets_.read(location)); }

    // Whether another transaction may have made this version of a row since that instant.
    bool may_be_newer(const RowVersion& version) const;

    void close();

private:
    bool has_useful_indexes() const;
    bool is_feed_most_of_table() const;
    bool is_covered_by_within(const Key& key) const;
    void scan_scope();
    void search();
    void queue_scopes(const ScopeList& scopes);
    void queue_inputs();
    void queue_search(int key, Row parts);
    void run_searches();
    bool is_found_again(const Fetched& row, HASHACTION action);
    void add(const Fetched& row);

    SyncState& sync_;
    Feed& feed_;
    ColumnSet columns_;
    Repeats repeats_;
    Buckets buckets_;
    Snapshot snapshot_ = nullptr;
    int64 count_ = 0;
    RecordWriter writer_;
    SearchKeys leading_;
    MemoryContext scratch_ = make_small_context("article_upsert scanned row");

    // While rows are searched for.
    StatementKind queued_kind_ = {Command::scan};
    GrowingArray<Row> queued_;
    MemoryContext queue_context_ = nullptr;
    HTAB* found_ = nullptr;     // several searches may find one row
    bool has_given_up_ = false; // a scan has turned out to be cheaper
};

} // namespace article_upsert
