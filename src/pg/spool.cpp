// Each record is its length, its bytes, and padding.
#include "pg/spool.h"

namespace article_upsert {
namespace {

constexpr size_t read_ahead_bytes = size_t{32} * 1024;

} // namespace

Spool::ByteOffset Spool::append(std::string_view record) {
    Length length = record.size();
    size_t space = space_for(length);
    if (tail_.data == nullptr)
        in_context(context_, [&] { initStringInfo(&tail_); });
    if (tail_.len > 0 && tail_.len + space >= memory_limit_)
        flush();
    enlargeStringInfo(&tail_, static_cast<int>(space));

    ByteOffset offset = end();
    char* start = tail_.data + tail_.len;
    memset(start + space - MAXIMUM_ALIGNOF, 0, MAXIMUM_ALIGNOF);
    memcpy(start, &length, sizeof length);
    memcpy(start + sizeof length, record.data(), length);
    tail_.len += static_cast<int>(space);

    // Many spools could each be left with the room for a huge record.
    if (space > memory_limit_) {
        flush();
        pfree(std::exchange(tail_.data, nullptr));
    }
    return offset;
}

void Spool::flush() {
    if (file_ == nullptr) {
        ResourceOwner caller = std::exchange(CurrentResourceOwner, owner_);
        file_ = in_context(context_, [] { return BufFileCreateTemp(false); });
        CurrentResourceOwner = caller;
    }
    seek(file_end_);
    BufFileWrite(file_, tail_.data, tail_.len);
    file_end_ += std::exchange(tail_.len, 0);
}

// The server carries an offset beyond the end of the first segment over to the next ones.
void Spool::seek(ByteOffset offset) {
    if (BufFileSeek(file_, 0, offset, SEEK_SET) != 0)
        ereport(ERROR, errcode(ERRCODE_IO_ERROR), errmsg("could not seek in temporary file"));
}

// Returns fewer bytes if the file or the spool ends sooner.
std::span<char> Spool::bytes_at(ByteOffset offset, size_t size) {
    if (offset >= file_end_)
        return {tail_.data + (offset - file_end_), std::min<size_t>(size, end() - offset)};

    size = std::min<size_t>(size, file_end_ - offset);
    auto* bytes = static_cast<char*>(palloc(size));
    seek(offset);
    if (BufFileRead(file_, bytes, size) != size)
        ereport(ERROR, errcode(ERRCODE_IO_ERROR), errmsg("could not read from temporary file"));
    return {bytes, size};
}

std::span<char> Spool::read(ByteOffset offset) {
    Assert(offset < end());
    Length length = *reinterpret_cast<Length*>(bytes_at(offset, sizeof length).data());
    return bytes_at(offset + static_cast<ByteOffset>(sizeof length), length);
}

std::span<Spool::Record> Spool::read_next(ByteOffset& offset) {
    if (offset == end())
        return {};

    std::span<char> block = bytes_at(offset, read_ahead_bytes);
    auto length_at = [&](size_t start) { return *reinterpret_cast<Length*>(&block[start]); };
    if (space_for(length_at(0)) > block.size())
        block = bytes_at(offset, space_for(length_at(0)));

    size_t count = 0;
    for (size_t start = 0;
         start < block.size() && start + space_for(length_at(start)) <= block.size(); count++)
        start += space_for(length_at(start));

    std::span<Record> records(ContextAllocator<Record>().allocate(count), count);
    for (Record& record : records) {
        record = {offset, block.subspan(sizeof(Length), length_at(0))};
        offset += static_cast<ByteOffset>(space_for(record.bytes.size()));
        block = block.subspan(space_for(record.bytes.size()));
    }
    return records;
}

void Spool::close() {
    if (file_ != nullptr)
        BufFileClose(std::exchange(file_, nullptr));
    if (tail_.data != nullptr)
        pfree(std::exchange(tail_.data, nullptr));
}

} // namespace article_upsert
