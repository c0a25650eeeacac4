// How many rows the next set may have. It stays within a constant factor of what was last written,
// and so does the work that failed sets waste.
#pragma once

#include "pg/server.h"

namespace article_upsert {

class Window {
public:
    explicit Window(size_t smallest) : smallest_(smallest) {}

    size_t size() const { return size_; }

    // Takes how many rows the last set had, and how many of them it wrote.
    void adapt(size_t tried, size_t written) {
        Assert(written <= tried);
        if (written == tried)
            size_ = std::max(size_, 2 * tried);
        else
            size_ = std::max(smallest_, written > 0 ? 2 * written : tried / 4);
    }

private:
    size_t smallest_;
    size_t size_ = PG_INT32_MAX;
};

} // namespace article_upsert
