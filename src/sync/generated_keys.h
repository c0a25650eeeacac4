// The keys that the table has generated for the inputs without one, so that the check of a sync's
// result can look for their rows too.
#pragma once

#include "sync/record.h"
#include "sync/sync_state.h"

namespace article_upsert {

class GeneratedKeys {
public:
    GeneratedKeys(const Request& request, int32 inputs) : request_(request), inputs_(inputs) {}

    // Replaces what an attempt that was rolled back has added for this input.
    void add(int64 position, Row inserted) {
        offsets_.resize(inputs_, no_record);
        RecordWriter writer;
        writer.put_row(request_.table, inserted, request_.identifying);
        offsets_[static_cast<int32>(position - 1)] = records_.append(writer.record());
    }

    // Sets the row's keys, and returns true, if the input has been added.
    bool fill_in(int64 position, Row row) {
        if (offsets_.empty() || offsets_[static_cast<int32>(position - 1)] == no_record)
            return false;
        Row keys = RecordReader(records_.read(offsets_[static_cast<int32>(position - 1)]))
                       .get_row(request_.table);
        for (int column : request_.identifying)
            row[column] = keys[column];
        return true;
    }

    void close() { records_.close(); }

private:
    static constexpr Spool::ByteOffset no_record = -1;

    const Request& request_;
    int32 inputs_;
    Spool records_;
    GrowingArray<Spool::ByteOffset> offsets_; // by position
};

} // namespace article_upsert
