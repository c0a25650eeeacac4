// Finds out when one scan of the table is cheaper than a search for each of many values.
//
// A search may have no index, or one on only a part of its columns, or one that a policy bars. It
// then reads much of the table for each value, which takes quadratic time. Neither the catalogs nor
// the planner's estimates tell reliably, so this counts the pages that searches really touch.
#pragma once

#include "call/call.h"

namespace article_upsert {

class SearchMeter {
public:
    // It runs the searches for so many values, from the first, and returns the rows that it found.
    using Search = FunctionRef<uint64(size_t first, size_t count)>;

    explicit SearchMeter(const Call& call) : call_(call) {}

    // Searches by a key for so many values. Returns false if it has stopped early, because the
    // caller had better scan the table for them.
    bool search(int key, size_t count, Search run);

    // Returns whether a search by any of these keys has been seen to read much of the table.
    bool is_slow(const KeySet& keys) const { return slow_.overlaps(keys); }

private:
    struct Effort {
        bool is_planned = false;
        int64 searches = 0;
        int64 rows = 0;
        int64 pages = 0;
    };

    void measure(int key, size_t count, FunctionRef<uint64()> run);
    int64 table_pages() const;

    const Call& call_;
    Vector<Effort> efforts_; // by key
    KeySet slow_;
};

} // namespace article_upsert
