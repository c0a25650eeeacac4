// Records that are written once and then read in any order, which a tuplestore cannot do. The
// latest are in memory, and the others in one of the server's temporary files.
#pragma once

#include "pg/memory.h"

namespace article_upsert {

class Spool {
public:
    // Of a record. The first is at 0.
    using Offset = int64;

    // Its bytes are MAXALIGNed. They last until the next append, and no longer than the memory
    // context in which they were read.
    struct Record {
        Offset offset;
        std::span<char> bytes;
    };

    // It belongs to the current memory context and resource owner, so it outlives the rollback of
    // a subtransaction that was begun later.
    explicit Spool(size_t memory_limit) : memory_limit_(memory_limit) {}

    Offset append(std::string_view record);

    std::span<char> read(Offset offset);

    // The next few records from "offset", which it moves on. None at the end.
    std::span<Record> read_next(Offset& offset);

    void close();

private:
    using Length = uint64;

    static size_t space_for(Length length) { return sizeof length + MAXALIGN(length); }

    Offset end() const { return file_end_ + tail_.len; }
    void flush();
    void seek(Offset offset);
    std::span<char> bytes_at(Offset offset, size_t size);

    MemoryContext context_ = CurrentMemoryContext;
    ResourceOwner owner_ = CurrentResourceOwner;
    size_t memory_limit_;
    BufFile* file_ = nullptr;
    Offset file_end_ = 0;
    StringInfoData tail_ = {}; // what comes after the file
};

} // namespace article_upsert
