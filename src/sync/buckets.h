// Records divided by a hash, as a hash join divides what it cannot hold in memory.
#pragma once

#include "pg/spool.h"

namespace article_upsert {

class Buckets {
public:
    // It says where a record is.
    using Location = int64;

    static constexpr int max_count = 64;

    // A feed of up to this size stays in memory as one bucket, which halves the time of its sync.
    static size_t max_bucket_bytes() { return memory_budget(40); }

    // The count is a power of 2. The memory is for all buckets together.
    Buckets(int count, size_t memory_limit) {
        spools_.reserve(count);
        for (int bucket = 0; bucket < count; bucket++)
            spools_.emplace_back(memory_limit / count);
    }

    int count() const { return static_cast<int>(spools_.size()); }

    // A hash table takes the low bits, so this takes the high ones.
    void append(uint32 hash, std::string_view record) {
        spools_[uint64{hash} * spools_.size() >> 32].append(record);
    }

    Spool& operator[](int bucket) { return spools_[bucket]; }

    static Location location_of(int bucket, const Spool::Record& record) {
        return record.offset * max_count + bucket;
    }

    std::span<char> read(Location at) { return spools_[at % max_count].read(at / max_count); }

    void close() {
        for (Spool& spool : spools_)
            spool.close();
    }

private:
    Vector<Spool> spools_;
};

} // namespace article_upsert
