// Records that are written once and then read in any order, which a tuplestore cannot do. The
// latest are in memory, and the others in one of the server's temporary files.
#pragma once

#include "pg/memory.h"

namespace article_upsert {

class Spool {
public:
    // A record is known by the number of bytes that come before it.
    using ByteOffset = int64;

    // Its bytes are MAXALIGNed. They last until the next append, and no longer than the memory
    // context in which they were read.
    struct Record {
        ByteOffset offset;
        std::span<char> bytes;
    };

    // It belongs to the current memory context and resource owner, so it outlives the rollback of
    // a subtransaction that was begun later.
    explicit Spool(size_t memory_limit = memory_budget(4))
        : memory_limit_(std::min<size_t>(memory_limit, MaxAllocSize / 4)) {}

    // Returns whether one more record of this size would leave all of them in memory.
    bool has_room_for(size_t size) const { return end() + space_for(size) < memory_limit_; }

    ByteOffset end() const { return file_end_ + tail_.len; }

    ByteOffset append(std::string_view record);

    std::span<char> read(ByteOffset offset);

    // Returns the next few records from "offset", and moves that on. At the end there are none.
    std::span<Record> read_next(ByteOffset& offset);

    void close();

private:
    using Length = uint64;

    static size_t space_for(Length length) { return sizeof length + MAXALIGN(length); }

    void flush();
    void seek(ByteOffset offset);
    std::span<char> bytes_at(ByteOffset offset, size_t size);

    MemoryContext context_ = CurrentMemoryContext;
    ResourceOwner owner_ = CurrentResourceOwner;
    size_t memory_limit_;
    BufFile* file_ = nullptr;
    ByteOffset file_end_ = 0;
    StringInfoData tail_ = {}; // holds what comes after the file
};

} // namespace article_upsert
