// Reads a batch in chunks of bounded size.
#pragma once

#include "batch/batch_row.h"
#include "input/row_reader.h"
#include "input/row_source.h"

namespace article_upsert {

class ChunkReader {
public:
    // The source must be open.
    ChunkReader(BulkCall& batch, RowSource& source);

    // The rows last until the next call. A row that fails the call ends its chunk.
    std::span<const BatchRow> next_chunk();

    // Whether the last chunk has been read.
    bool is_exhausted() const { return is_exhausted_; }

    // The row as a single call would read it now, in the current memory context. A chunk is read
    // before any of it is written, which a domain's check or a key's default may be able to tell.
    // Raises a fault that fails the call.
    BatchRow in_its_turn(const BatchRow& row);

private:
    void read_chunk();
    bool is_full() const;
    bool reads_in_turn() const { return reading_runs_queries_ && batch_.watch.order_matters(); }
    BatchRow read_again(const BatchRow& row);
    void read(BatchRow& row, int& failed_column);
    void note_fault(BatchRow& row, ErrorData* fault, int failed_column) const;

    BulkCall& batch_;
    RowSource& source_;
    RowReader reader_;
    MemoryContext context_ = make_context("article_upsert chunk");
    Vector<BatchRow> chunk_;
    std::span<const RawRow> fetched_; // and not yet read
    int64 rows_read_ = 0;
    bool is_exhausted_ = false;
    bool reading_runs_queries_;
};

} // namespace article_upsert
