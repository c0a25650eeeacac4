// How a sync lays rows out in the records of a spool. A record is read as it was written, piece by
// piece, and the values that are read point into it.
#pragma once

#include "catalog/table.h"

namespace article_upsert {

class RecordWriter {
public:
    RecordWriter() { initStringInfo(&buffer_); }

    void begin() { buffer_.len = 0; }
    std::string_view record() const { return {buffer_.data, static_cast<size_t>(buffer_.len)}; }

    template <typename T>
    void put(const T& object) {
        static_assert(std::is_trivially_copyable_v<T>);
        memcpy(extend(sizeof(T)), &object, sizeof(T));
    }

    void put_bytes(const void* bytes, size_t size);
    void put_string(const char* string); // may be NULL
    void put_row(const Table& table, Row row, const ColumnSet& columns);

private:
    char* extend(size_t size) {
        int padded = static_cast<int>(MAXALIGN(size));
        if (padded >= buffer_.maxlen - buffer_.len)
            enlargeStringInfo(&buffer_, padded);
        char* start = buffer_.data + buffer_.len;
        buffer_.len += padded;
        // The padding goes to a file, which must not get stray bytes of memory.
        if (padded > 0)
            memset(start + padded - MAXIMUM_ALIGNOF, 0, MAXIMUM_ALIGNOF);
        return start;
    }

    StringInfoData buffer_ = {};
};

class RecordReader {
public:
    explicit RecordReader(std::span<char> record) : next_(record.data()) {}

    template <typename T>
    const T& get() {
        return *reinterpret_cast<const T*>(skip(sizeof(T)));
    }

    char* get_bytes();
    char* get_string();
    // Adds the columns that were written to the set, if there is one. The others are NULL.
    Row get_row(const Table& table, ColumnSet* columns = nullptr);

    // Reads a row, and returns whether it has the needed columns and no other value than this one.
    bool is_part_of(const Table& table, Row other, const ColumnSet& needed);

private:
    NullableDatum get_value(const Storage& storage);
    char* skip(size_t size) { return std::exchange(next_, next_ + MAXALIGN(size)); }

    char* next_;
};

} // namespace article_upsert
