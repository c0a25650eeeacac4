// How many rows the next step of a batch takes.
#pragma once

#include "write/window.h"

namespace article_upsert {

class Pace {
public:
    // Returns how many of these rows to try as a set, or 0 if the first goes alone.
    size_t rows_for_set(size_t rows) const {
        size_t count = rows_alone_ > 0 ? 0 : std::min(window_.size(), rows);
        return count > 1 ? count : 0;
    }

    bool expects_few_writes() const { return had_few_writes_; }

    void note_row() { rows_alone_ -= rows_alone_ > 0; }

    // A set that failed has settled no rows. One that succeeded may have "kept" some as they were.
    void note_set(size_t tried, size_t settled, size_t kept) {
        had_few_writes_ = kept > settled / 2;
        window_.adapt(tried, settled);
        if (settled == tried) {
            patience_ = smallest_set;
        } else if (tried <= smallest_set && settled < smallest_set / 2) {
            // Even the smallest sets do not pay, so leave them for a while, and longer each time.
            rows_alone_ = patience_;
            patience_ = std::min(2 * patience_, max_patience);
        }
    }

private:
    static constexpr size_t smallest_set = 8;
    static constexpr size_t max_patience = 1024;

    Window window_{smallest_set};
    size_t rows_alone_ = 0;          // so many are written before a set is tried again
    size_t patience_ = smallest_set; // the next value of rows_alone_
    bool had_few_writes_ = false;    // the last set left most of its rows as they were
};

} // namespace article_upsert
