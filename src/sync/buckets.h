// Records divided by a hash, as a hash join divides what it cannot hold in memory.
#pragma once

#include "pg/spool.h"

namespace article_upsert {

class Buckets {
public:
    // Of a record.
    using Location = int64;

    static constexpr int max_count = 64;
    static constexpr size_t memory_limit = size_t{4} * 1024 * 1024; // of all together

    // The count is a power of 2.
    explicit Buckets(int count) {
        spools_.reserve(count);
        for (int bucket = 0; bucket < count; bucket++)
            spools_.emplace_back(memory_limit / count);
    }

    int count() const { return static_cast<int>(spools_.size()); }

    // A hash table takes the low bits, so this takes the high ones.
    void append(uint32 hash, std::string_view record) {
        spools_[uint64{hash} * spools_.size() >> 32].append(record);
    }

    // A bucket's records are read from its first location, for as long as has_record is true.
    static Location first_in(int bucket) { return bucket; }
    bool has_record(Location at) const { return at / max_count < spools_[at % max_count].end(); }

    // Moves the location on to the bucket's next record. See Spool::read.
    char* read(Location& at, size_t* size = nullptr) {
        Spool::Offset offset = at / max_count;
        char* record = spools_[at % max_count].read(offset, size);
        at = offset * max_count + at % max_count;
        return record;
    }

    void discard(Location at, char* record) {
        spools_[at % max_count].discard(at / max_count, record);
    }

    void close() {
        for (Spool& spool : spools_)
            spool.close();
    }

private:
    Vector<Spool> spools_;
};

} // namespace article_upsert
