// C++ objects in PostgreSQL's memory contexts.
//
// ereport unwinds by longjmp, so nothing here relies on a destructor: memory goes when its
// context does.
#pragma once

#include "pg/server.h"

namespace article_upsert {

// Allocates in the context that was current when the container was made.
template <typename T>
struct ContextAllocator {
    using value_type = T;

    MemoryContext context = CurrentMemoryContext;

    ContextAllocator() = default;
    template <typename U>
    explicit ContextAllocator(const ContextAllocator<U>& other) : context(other.context) {}

    T* allocate(size_t count) {
        static_assert(alignof(T) <= MAXIMUM_ALIGNOF);
        return static_cast<T*>(MemoryContextAllocHuge(context, mul_size(count, sizeof(T[1]))));
    }
    void deallocate(T* /*unused*/, size_t /*unused*/) {}
    bool operator==(const ContextAllocator&) const = default;
};

template <typename T>
using Vector = boost::container::vector<T, ContextAllocator<T>>;

template <typename T, typename... Arguments>
T* make(Arguments&&... arguments) {
    return new (ContextAllocator<T>().allocate(1)) T{std::forward<Arguments>(arguments)...};
}

template <typename T>
std::span<T> make_array(size_t count, const T& filler = T{}) {
    static_assert(std::is_trivially_copyable_v<T>);
    std::span<T> array(ContextAllocator<T>().allocate(count), count);
    std::fill(array.begin(), array.end(), filler);
    return array;
}

// Returns a view of a vector's elements. It outlives the vector, as their memory does.
template <typename T>
std::span<T> elements(Vector<T>& vector) {
    return {vector.data(), vector.size()};
}

template <typename T>
T* copy_node(const T* node) {
    return static_cast<T*>(copyObjectImpl(node));
}

// Runs body with context current. After an error, whoever catches it picks the context.
template <typename Body>
auto in_context(MemoryContext context, Body body) {
    MemoryContext previous = MemoryContextSwitchTo(context);
    if constexpr (std::is_void_v<decltype(body())>) {
        body();
        MemoryContextSwitchTo(previous);
    } else {
        auto result = body();
        MemoryContextSwitchTo(previous);
        return result;
    }
}

// Counts the inner calls that are running. They get smaller budgets, as their outer calls hold
// theirs.
inline int inner_calls = 0;

// Returns how many bytes a step may use that takes so many megabytes at the default work_mem. A
// lower setting lowers that in proportion, and a higher one counts once it is above it. Plain
// work_mem would make a batch's sets too small to pay, and send a usual sync to disk.
inline size_t memory_budget(size_t megabytes) {
    constexpr size_t default_kilobytes = 4096;
    size_t kilobytes = work_mem;
    return 1024 * std::max(kilobytes, std::min(kilobytes, default_kilobytes) * megabytes / 4 /
                                          (1 + inner_calls));
}

// Makes a child of the current context. The name must be a literal.
inline MemoryContext make_context(const char* name) {
    return AllocSetContextCreateInternal(CurrentMemoryContext, name, ALLOCSET_DEFAULT_SIZES);
}

inline MemoryContext make_small_context(const char* name) {
    return AllocSetContextCreateInternal(CurrentMemoryContext, name, ALLOCSET_SMALL_SIZES);
}

} // namespace article_upsert
