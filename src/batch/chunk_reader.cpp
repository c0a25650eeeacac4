#include "batch/chunk_reader.h"

#include "pg/errors.h"
#include "pg/snapshot.h"
#include "write/relations.h"

namespace article_upsert {
namespace {

constexpr size_t max_chunk_rows = 16384;
constexpr size_t max_chunk_megabytes = 12;

} // namespace

ChunkReader::ChunkReader(BulkCall& batch, RowSource& source)
    : batch_(batch), source_(looking_ahead(source, batch)),
      reader_(batch.call.request, batch.call.options, batch.call.relations),
      reading_runs_queries_(!batch.call.options.lookup.empty()) {
    if (TupleDesc type = source.row_type())
        reader_.check_type(type, source.label());
}

std::span<const BatchRow> ChunkReader::next_chunk() {
    chunk_.clear();
    MemoryContextReset(context_);

    uint64 queries = batch_.watch.user_query_count();
    with_current_snapshot(batch_.call.table.input_may_run_queries, [&] { read_chunk(); });
    reading_runs_queries_ |= batch_.watch.user_query_count() != queries;
    return elements(chunk_);
}

void ChunkReader::read_chunk() {
    int failed_column = no_column;
    auto read_row = [&](size_t i) {
        if (is_full())
            return false;
        failed_column = no_column;
        chunk_.push_back({{++rows_read_}, source_.keep(fetched_[i])});
        if (!reads_in_turn())
            read(chunk_.back(), failed_column);
        return true;
    };
    // A fault waits for its turn, as an earlier row may yet fail first.
    auto keep_fault = [&](size_t /*unused*/, ErrorData* fault) {
        if (chunk_.empty() || chunk_.back().position != rows_read_)
            ReThrowError(fault);
        note_fault(chunk_.back(), fault, failed_column);
    };

    while (!is_full()) {
        if (fetched_.empty())
            fetched_ = source_.fetch();
        is_exhausted_ = fetched_.empty();
        if (is_exhausted_)
            break;
        fetched_ = fetched_.subspan(in_context(context_, [&] {
            return visit_catching_errors(batch_.watch, fetched_.size(), read_row, keep_fault);
        }));
        batch_.error_context.clear();
    }
}

bool ChunkReader::is_full() const {
    return chunk_.size() == max_chunk_rows || (!chunk_.empty() && chunk_.back().fails_call) ||
           MemoryContextMemAllocated(context_, false) > memory_budget(max_chunk_megabytes);
}

BatchRow ChunkReader::in_its_turn(const BatchRow& row) {
    BatchRow current = reads_in_turn() ? read_again(row) : row;
    if (current.fails_call)
        ReThrowError(current.fault);
    return current;
}

BatchRow ChunkReader::read_again(const BatchRow& row) {
    BatchRow again = {{row.position}, row.raw};
    int failed_column = no_column;
    if (ErrorData* fault = catch_error([&] { read(again, failed_column); }))
        note_fault(again, fault, failed_column);
    return again;
}

void ChunkReader::read(BatchRow& row, int& failed_column) {
    batch_.error_context.set(row.position);
    row.keyed = make_keyed_row(batch_.call, reader_.read(row.raw, failed_column));
}

void ChunkReader::note_fault(BatchRow& row, ErrorData* fault, int failed_column) const {
    row.fault = fault;
    row.fails_call = !is_reading_fault(*fault, failed_column);
    name_failed_column(*fault, batch_.call.table, failed_column);
}

} // namespace article_upsert
