// Each record is its length, and then its bytes. In memory these are padded.
#include "pg/spool.h"

namespace article_upsert {

Spool::Offset Spool::append(std::string_view record) {
    Offset start = end_;
    Length length = record.size();
    size_t padded = sizeof length + MAXALIGN(length);
    if (file_ != nullptr || memory_end_ + padded > memory_limit_) {
        append_to_file(record);
        return start;
    }

    if (memory_ == nullptr)
        memory_ = in_context(context_, [] { return makeStringInfo(); });
    enlargeStringInfo(memory_, static_cast<int>(padded));
    memcpy(memory_->data + start, &length, sizeof length);
    memcpy(memory_->data + start + sizeof length, record.data(), length);
    memory_->len += static_cast<int>(padded);
    file_offset_ = end_ = memory_end_ = memory_->len;
    return start;
}

void Spool::append_to_file(std::string_view record) {
    if (file_ == nullptr) {
        ResourceOwner caller = std::exchange(CurrentResourceOwner, owner_);
        file_ = in_context(context_, [] { return BufFileCreateTemp(false); });
        CurrentResourceOwner = caller;
    }
    Length length = record.size();
    seek(end_);
    BufFileWrite(file_, &length, sizeof length);
    BufFileWrite(file_, const_cast<char*>(record.data()), length);
    file_offset_ = end_ += static_cast<Offset>(sizeof length + length);
}

char* Spool::read(Offset& offset, size_t* size) {
    Assert(offset < end_);
    Length length = 0;
    char* record = nullptr;
    if (offset < memory_end_) {
        memcpy(&length, memory_->data + offset, sizeof length);
        record = memory_->data + offset + sizeof length;
        offset += static_cast<Offset>(sizeof length + MAXALIGN(length));
    } else {
        seek(offset);
        read_from_file(&length, sizeof length);
        record = static_cast<char*>(palloc(length));
        read_from_file(record, length);
        offset = file_offset_;
    }
    if (size != nullptr)
        *size = length;
    return record;
}

// The server carries an offset beyond the end of the first segment over to the next ones.
void Spool::seek(Offset offset) {
    if (offset != file_offset_ && BufFileSeek(file_, 0, offset - memory_end_, SEEK_SET) != 0)
        ereport(ERROR, errcode(ERRCODE_IO_ERROR), errmsg("could not seek in temporary file"));
    file_offset_ = offset;
}

void Spool::read_from_file(void* bytes, size_t size) {
    if (BufFileRead(file_, bytes, size) != size)
        ereport(ERROR, errcode(ERRCODE_IO_ERROR), errmsg("could not read from temporary file"));
    file_offset_ += static_cast<Offset>(size);
}

void Spool::close() {
    if (file_ != nullptr)
        BufFileClose(std::exchange(file_, nullptr));
}

} // namespace article_upsert
