#include "input/scope_list.h"

namespace article_upsert {

ScopeList::ScopeList(const Table& table, const Key& key, std::span<const Row> scopes,
                     const ColumnSet& parent_key)
    : table_(table), key_(key), parent_key_(parent_key), scopes_(scopes),
      orders_(make_array<SortSupportData>(key.parts.size())) {
    for (size_t i = 0; const KeyPart& part : key.parts) {
        SortSupportData& order = orders_[i++];
        order.ssup_cxt = CurrentMemoryContext;
        order.ssup_collation = part.collation;
        PrepareSortSupportFromOrderingOp(get_opfamily_member(part.operator_family,
                                                             part.operand_type, part.operand_type,
                                                             BTLessStrategyNumber),
                                         &order);
    }

    Vector<int32> order;
    order.reserve(scopes.size());
    for (int32 number = 0; number < size(); number++)
        if (std::ranges::none_of(
                key.parts, [&](const KeyPart& part) { return scopes[number][part.column].isnull; }))
            order.push_back(number);
    order_ = elements(order);

    // Unlike std::sort, the server's stays in bounds if a user's operator class is inconsistent.
    auto by_values = [](const void* a, const void* b, void* self) {
        const ScopeList& list = *static_cast<const ScopeList*>(self);
        return list.compare(list[*static_cast<const int32*>(a)],
                            list[*static_cast<const int32*>(b)]);
    };
    qsort_arg(order_.data(), order_.size(), sizeof(int32), by_values, this);
}

int ScopeList::compare(Row a, Row b) const {
    for (size_t i = 0; const KeyPart& part : key_.parts) {
        NullableDatum from_a = a[part.column];
        NullableDatum from_b = b[part.column];
        if (int order = ApplySortComparator(from_a.value, from_a.isnull, from_b.value,
                                            from_b.isnull, &orders_[i++]))
            return order;
    }
    return 0;
}

bool ScopeList::holds(Row row) const {
    int32 number = find(row);
    if (number == no_scope)
        return false;
    for (int column : parent_key_)
        if (!table_.columns[column].storage.same_image(row[column], scopes_[number][column]))
            return true;
    return parent_key_.empty();
}

int32 ScopeList::find(Row row) const {
    if (last_found_ != no_scope && is_in(row, last_found_))
        return last_found_;
    auto found = std::ranges::partition_point(
        order_, [&](int32 number) { return compare(scopes_[number], row) < 0; });
    return last_found_ = found != order_.end() && is_in(row, *found) ? *found : no_scope;
}

} // namespace article_upsert
