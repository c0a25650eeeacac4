#include "batch/batch.h"

#include "batch/batch_locks.h"
#include "batch/chunk_writer.h"
#include "pg/deadlocks.h"
#include "pg/errors.h"

namespace article_upsert {
namespace {

constexpr size_t max_chunk_rows = 16384;
constexpr size_t max_chunk_bytes = size_t{12} * 1024 * 1024;

// A rerun is alone among batches, but can be a victim while it waits for that, or meet other
// writers.
constexpr int max_reruns = 4;

class BatchRun {
public:
    BatchRun(Call& call, BatchLocks& locks, Tally& tally)
        : call_(call), locks_(locks), functions_(call.request),
          writer_(call, functions_, tally, blame_) {}

    void run(RowSource source) {
        auto show_position = [&] {
            if (blame_ != 0)
                errcontext("input row %lld of upsert into \"%s\"", static_cast<long long>(blame_),
                           call_.table.name);
        };
        with_error_context(show_position, [&] {
            source([&](size_t count, FunctionRef<InputRow(size_t)> convert, bool is_last) {
                for (size_t next = 0; (next = read(next, count, convert)) < count;)
                    write_chunk();
                if (is_last && rows_written_ == 0)
                    locks_.queue_by_keys(functions_, elements(chunk_));
                if (is_last)
                    write_chunk();
            });
        });
    }

private:
    // Returns where it stopped, which is before the end if the chunk is full.
    size_t read(size_t first, size_t end, FunctionRef<InputRow(size_t)> convert) {
        auto read_row = [&](size_t i) {
            if (chunk_.size() == max_chunk_rows ||
                MemoryContextMemAllocated(chunk_context_, false) > max_chunk_bytes)
                return false;
            blame_ = rows_written_ + std::ssize(chunk_) + 1;
            chunk_.push_back({blame_, make_keyed_row(call_, convert(i))});
            return true;
        };
        // A fault waits for its turn, as an earlier row may yet fail first.
        auto keep_fault = [&](size_t /*unused*/, ErrorData* fault) {
            // The context that names the column is not a part of a rejected row's result.
            if (int column = std::exchange(call_.converting, no_column);
                column != no_column && fault->detail == nullptr)
                fault->detail =
                    psprintf("The value is for column \"%s\".", call_.table.column_name(column));
            chunk_.push_back({.position = blame_, .fault = fault});
        };

        size_t stop = in_context(chunk_context_, [&] {
            return visit_catching_faults(first, end, read_row, keep_fault);
        });
        blame_ = 0;
        return stop;
    }

    void write_chunk() {
        writer_.write(elements(chunk_));
        rows_written_ += std::ssize(chunk_);
        chunk_.clear();
        MemoryContextReset(chunk_context_);
    }

    Call& call_;
    BatchLocks& locks_;
    Blame blame_ = 0;
    KeyFunctions functions_;
    ChunkWriter writer_;
    MemoryContext chunk_context_ = make_context("article_upsert chunk");
    Vector<BatchRow> chunk_;
    int64 rows_written_ = 0;
};

} // namespace

void upsert_batch(Call& call, RowSource source, int64 max_rejects, OutcomeHandler on_outcome,
                  FunctionRef<void()> forget_outcomes) {
    call.is_batch = true;
    BatchLocks locks(call.table);
    MemoryContext context = make_context("article_upsert batch");

    for (int reruns = 0;; reruns++) {
        auto run = [&] {
            Tally tally(call.table, max_rejects, on_outcome);
            locks.enter(reruns > 0);
            with_repeated_deadlock_checks(
                [&] { in_context(context, [&] { BatchRun(call, locks, tally).run(source); }); });
            locks.release();
            return true;
        };
        auto allows_rerun = [&](const ErrorData& error) {
            return error.sqlerrcode == ERRCODE_T_R_DEADLOCK_DETECTED && reruns < max_reruns;
        };
        if (try_in_subtransaction(run, allows_rerun) == nullptr)
            break;
        forget_outcomes();
        MemoryContextReset(context);
    }
    MemoryContextDelete(context);
}

} // namespace article_upsert
