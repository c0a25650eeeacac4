// Brings together the entries that a key's index would take for equal.
#pragma once

#include "catalog/table.h"
#include "pg/function_ref.h"
#include "pg/growing_array.h"

namespace article_upsert {

class KeySort {
public:
    // It shares its memory with so many sorts in all, and spills to disk beyond that.
    KeySort(const Key& key, size_t sorts);

    // Takes the key's values from their place among the parts; see Key::first_part. Not to be
    // called in a subtransaction that the sort is to outlive.
    void add(Row parts, int32 tag);

    // Ends the sort. Groups come in the order of the key, and their tags in ascending order.
    // "visit" runs in a memory context that is soon reset.
    void for_each_group(FunctionRef<void(Row parts, std::span<const int32> tags)> visit);

private:
    void begin();
    bool is_same_entry(TupleTableSlot* a, TupleTableSlot* b) const;

    MemoryContext context_ = CurrentMemoryContext;
    const Key* key_;
    int kilobytes_;
    Tuplesortstate* sort_ = nullptr; // begun by the first entry, as are the next two
    TupleTableSlot* entry_ = nullptr;
    std::span<SortSupportData> orders_;
};

} // namespace article_upsert
