// The input of a sync, read once and converted. A sync that has to start again reads it from here.
#pragma once

#include "input/row_source.h"
#include "pg/growing_array.h"
#include "sync/buckets.h"
#include "sync/sync_state.h"
#include "write/relations.h"

namespace article_upsert {

// The start of an input's record.
struct InputHeader {
    uint32 hash; // of its values in Feed::leading_key
    int32 position : 30;
    bool has_fault : 1;
    bool is_tentative : 1;
};

class Feed {
public:
    // Reads all of an open source. Raises the error of one rejected input too many.
    Feed(SyncState& sync, RowSource& source);

    int32 size() const { return size_; }
    int32 fault_count() const { return fault_count_; }
    const ColumnSet& given() const { return given_; } // by any input
    const KeySet& used_keys() const { return used_keys_; }

    // The key by which the inputs are divided into buckets.
    int leading_key() const { return leading_key_; }
    Buckets& buckets() { return *buckets_; }
    bool is_in_memory() const { return buckets_->count() == 1; }

    // Whether it is certain that no other input has any of its key values.
    bool is_alone(int64 position) const { return !may_share_key_[position - 1]; }

    // These return values in the current memory context. An input with a fault has only the keys
    // and columns that could still be read.
    Input unpack(std::span<char> record) const;
    Input input_at(Buckets::Location location) { return unpack(buckets_->read(location)); }
    RawRow raw_row(int64 position);
    const FieldValue* lists_of(int64 position); // see InputRow::lists

    // Calls visit once for each set of values of SyncKeys::within that the inputs have.
    void for_each_within(FunctionRef<void(Row parts)> visit);

    void close();

private:
    class Loader;

    SyncState& sync_;
    Buckets* buckets_ = make<Buckets>(1, Buckets::max_bucket_bytes());
    int32 size_ = 0;
    int32 fault_count_ = 0;
    ColumnSet given_;
    KeySet used_keys_;
    int leading_key_ = no_key;
    std::span<bool> may_share_key_;

    Spool within_;

    std::optional<RowReader> list_reader_;

    // These are kept if there are lists, or if a result may have to show a rejected input.
    Spool raw_rows_;
    GrowingArray<Spool::ByteOffset> raw_offsets_;
};

// The hash by which a row or an input goes into a bucket. Never 0.
uint32 bucket_hash(const SyncState& sync, const SearchKeys& search, int key);

} // namespace article_upsert
