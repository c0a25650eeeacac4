#include "batch/batch.h"

#include "batch/batch_locks.h"
#include "batch/chunk_writer.h"
#include "pg/deadlocks.h"
#include "pg/errors.h"
#include "write/failure.h"

namespace article_upsert {
namespace {

void write_chunks(BulkCall& batch, RowSource& source, BatchLocks& locks, ResultHandler on_result) {
    ChunkReader reader(batch, source);
    ChunkWriter writer(batch, reader, on_result);

    for (bool is_first = true; !reader.is_exhausted(); is_first = false) {
        std::span<const BatchRow> chunk = reader.next_chunk();
        if (is_first && reader.is_exhausted())
            locks.queue_by_keys(batch.functions, chunk);
        writer.write(chunk);
    }
}

void run_once(Call& call, RowSource& source, BatchLocks& locks, ResultHandler on_result) {
    locks.enter();
    source.open();
    BulkCall batch(call);
    auto write = [&] { write_chunks(batch, source, locks, on_result); };
    with_repeated_deadlock_checks(
        [&] { batch.watch.during([&] { batch.error_context.during(write); }); });
    call.history.order_mattered = batch.watch.order_matters();
    source.close();
    locks.release();
}

} // namespace

void upsert_batch(Call& call, RowSource& source, bool may_hold_rows, ResultHandler on_result,
                  FunctionRef<void()> forget_results) {
    BatchLocks locks(call, may_hold_rows, goes_row_by_row(call));
    MemoryContext context = make_context("article_upsert batch");
    DeadlockRetries deadlocks(call);

    for (;;) {
        auto run = [&] {
            in_context(context, [&] { run_once(call, source, locks, on_result); });
            return true;
        };
        auto allows_rerun = [&](const ErrorData& error) {
            return classify_failure(call, error) == Failure::deadlock && deadlocks.allow_another();
        };
        if (try_in_subtransaction(run, allows_rerun) == nullptr)
            break;
        locks.note_deadlock();
        forget_results();
        MemoryContextReset(context);
    }
    MemoryContextDelete(context);
}

} // namespace article_upsert
