// Records that are written once and then read in any order, which a tuplestore cannot do. The first
// stay in memory, and the rest go to one of the server's temporary files.
#pragma once

#include "pg/memory.h"

namespace article_upsert {

class Spool {
public:
    // Of a record. The first is at 0.
    using Offset = int64;

    // It belongs to the current memory context and resource owner, so it outlives the rollback of
    // a subtransaction that was begun later.
    explicit Spool(size_t memory_limit) : memory_limit_(memory_limit) {}

    Offset append(std::string_view record);

    // Moves the offset on to the next record. The result is MAXALIGNed. It lasts until the next
    // append, and as long as the current memory context.
    char* read(Offset& offset, size_t* size = nullptr);

    // Frees early what read has returned for this offset.
    void discard(Offset offset, char* record) const {
        if (offset >= memory_end_)
            pfree(record);
    }

    Offset end() const { return end_; }

    void close();

private:
    using Length = uint64;

    void append_to_file(std::string_view record);
    void seek(Offset offset);
    void read_from_file(void* bytes, size_t size);

    MemoryContext context_ = CurrentMemoryContext;
    ResourceOwner owner_ = CurrentResourceOwner;
    size_t memory_limit_;
    StringInfo memory_ = nullptr;
    Offset memory_end_ = 0;
    BufFile* file_ = nullptr;
    Offset file_offset_ = 0; // where the file would be read or written next
    Offset end_ = 0;
};

} // namespace article_upsert
