#pragma once

#include "pg/memory.h"

namespace article_upsert {

// This array is for millions of small elements. Unlike a Vector it gives its old memory back as it
// grows, so a reference to an element lasts only until the next one is added. It allocates in the
// context that was current when it was made.
template <typename T>
class GrowingArray {
    static_assert(std::is_trivially_copyable_v<T>);

public:
    int32 size() const { return size_; }
    bool empty() const { return size_ == 0; }
    T* begin() const { return data_; }
    T* end() const { return data_ + size_; }
    std::span<T> elements() const { return {begin(), end()}; }
    T& back() const { return (*this)[size_ - 1]; }

    T& operator[](int32 index) const {
        Assert(index >= 0 && index < size_);
        return data_[index];
    }

    void push_back(T element) {
        if (size_ == capacity_)
            reserve(std::max<int64>(16, int64{2} * capacity_));
        data_[size_++] = element;
    }

    // The new size must be no smaller than the old.
    void resize(int32 size, T filler) {
        if (size > capacity_)
            reserve(size);
        std::fill(end(), data_ + size, filler);
        size_ = size;
    }

    T pop_back() { return data_[--size_]; }
    void truncate(int32 size) { size_ = size; }

    void release() {
        if (data_ != nullptr)
            pfree(std::exchange(data_, nullptr));
        size_ = capacity_ = 0;
    }

private:
    void reserve(int64 capacity) {
        if (capacity > PG_INT32_MAX)
            ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                    errmsg("cannot keep track of more than %d items", capacity_));
        size_t bytes = mul_size(capacity, sizeof(T));
        data_ = static_cast<T*>(data_ == nullptr ? MemoryContextAllocHuge(context_, bytes)
                                                 : repalloc_huge(data_, bytes));
        capacity_ = static_cast<int32>(capacity);
    }

    MemoryContext context_ = CurrentMemoryContext;
    T* data_ = nullptr;
    int32 size_ = 0;
    int32 capacity_ = 0;
};

} // namespace article_upsert
