// The scopes of a sync that writes the children of many parents at once: one for each parent.
#pragma once

#include "catalog/table.h"

namespace article_upsert {

class ScopeList {
public:
    static constexpr int32 no_scope = -1;

    // Each row has the values of one scope, in the columns of the key. A NULL is for a parent that
    // a dry run has not inserted, and such a scope holds no stored row.
    //
    // If the parents are in the same table, each row also has the columns "parent_key" of its
    // parent.
    ScopeList(const Table& table, const Key& key, std::span<const Row> scopes,
              const ColumnSet& parent_key);

    int32 size() const { return static_cast<int32>(scopes_.size()); }
    Row operator[](int32 number) const { return scopes_[number]; }

    // Returns the numbers of the scopes that can hold rows, in the order of their values.
    std::span<const int32> in_order() const { return order_; }

    bool is_in(Row row, int32 number) const { return compare(row, scopes_[number]) == 0; }

    // Returns the number of the scope that holds the row, or no_scope.
    int32 find(Row row) const;

    // Whether the row is in one of the scopes. A parent that refers to itself is not its own child.
    bool holds(Row row) const;

private:
    int compare(Row a, Row b) const;

    const Table& table_;
    const Key& key_;
    ColumnSet parent_key_;
    std::span<const Row> scopes_;
    std::span<SortSupportData> orders_; // by part of the key
    std::span<int32> order_;
    mutable int32 last_found_ = no_scope; // the rows of one scope mostly come together
};

} // namespace article_upsert
