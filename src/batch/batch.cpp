#include "batch/batch.h"

#include "batch/chunk_writer.h"
#include "pg/deadlocks.h"
#include "pg/errors.h"
#include "write/call_locks.h"
#include "write/failure.h"

namespace article_upsert {
namespace {

// Returns nothing if there are more than the lock table has room for in every backend.
std::span<uint32> hashes_to_queue_by(const KeyFunctions& functions,
                                     std::span<const BatchRow> rows) {
    Vector<uint32> hashes;
    for (const BatchRow& row : rows) {
        for (int key : row.keyed.search.used)
            hashes.push_back(static_cast<uint32>(functions.hash(row.keyed.search, key)));
        if (std::ssize(hashes) > max_locks_per_xact || !functions.hashes_all_parts())
            return {};
    }
    return elements(hashes);
}

// One pass over the input. Its methods return false after a deadlock, which undoes all its writes.
class BatchPass {
public:
    BatchPass(Call& call, RowSource& source, CallLocks& locks, DeadlockRetries& deadlocks,
              ResultHandler on_result)
        : batch_(call), source_(source), locks_(locks), deadlocks_(deadlocks),
          on_result_(on_result) {}

    bool run() {
        // Each level of subtransactions takes a transaction id once it writes, and a transaction
        // with more than 64 slows all others down. So the usual batch leaves this level first.
        bool is_one_run = false;
        if (!revocably([&] {
                locks_.enter();
                source_.open();
                watched([&] {
                    read_first_chunk();
                    is_one_run = may_take_one_run();
                    if (!is_one_run)
                        write_chunks();
                });
            }))
            return false;

        bool is_written = true;
        if (is_one_run)
            watched([&] { is_written = write_only_chunk(); });
        batch_.call.history.order_mattered = batch_.watch.order_matters();
        source_.close();
        locks_.release();
        return is_written;
    }

private:
    void read_first_chunk() {
        reader_.emplace(batch_, source_);
        writer_.emplace(batch_, *reader_, on_result_);
        chunk_ = reader_->next_chunk();
        if (reader_->is_exhausted())
            locks_.queue_by_keys(hashes_to_queue_by(batch_.functions, chunk_));
    }

    // Reading must have left nothing that a deadlock would have to undo.
    bool may_take_one_run() const {
        return reader_->is_exhausted() && chunk_.size() > 1 && batch_.call.relations == nullptr &&
               !TransactionIdIsValid(GetCurrentTransactionIdIfAny());
    }

    void write_chunks() {
        for (writer_->write(chunk_); !reader_->is_exhausted();)
            writer_->write(reader_->next_chunk());
    }

    bool write_only_chunk() {
        bool has_deadlocked = false;
        auto ends_pass = [&](const ErrorData& error) {
            return has_deadlocked = allows_rerun(error);
        };
        return writer_->try_as_one_run(chunk_, ends_pass) ||
               (!has_deadlocked && revocably([&] { writer_->write(chunk_); }));
    }

    bool allows_rerun(const ErrorData& error) {
        return classify_failure(batch_.call, error) == Failure::deadlock &&
               deadlocks_.allow_another();
    }

    bool revocably(FunctionRef<void()> body) {
        auto run = [&] {
            body();
            return true;
        };
        return try_in_subtransaction(
                   run, [&](const ErrorData& error) { return allows_rerun(error); }) == nullptr;
    }

    void watched(FunctionRef<void()> body) {
        with_repeated_deadlock_checks(
            [&] { batch_.watch.during([&] { batch_.error_context.during(body); }); });
    }

    BulkCall batch_;
    RowSource& source_;
    CallLocks& locks_;
    DeadlockRetries& deadlocks_;
    ResultHandler on_result_;
    std::optional<ChunkReader> reader_;
    std::optional<ChunkWriter> writer_;
    std::span<const BatchRow> chunk_;
};

} // namespace

void upsert_batch(Call& call, RowSource& source, bool may_hold_rows, ResultHandler on_result,
                  FunctionRef<void()> forget_results) {
    CallLocks locks(call, may_hold_rows,
                    goes_row_by_row(call) ? CallLocks::Order::inputs : CallLocks::Order::keys);
    MemoryContext context = make_context("article_upsert batch");
    DeadlockRetries deadlocks(call);

    auto run_pass = [&] { return BatchPass(call, source, locks, deadlocks, on_result).run(); };
    while (!in_context(context, run_pass)) {
        locks.note_deadlock();
        forget_results();
        MemoryContextReset(context);
    }
    MemoryContextDelete(context);
}

} // namespace article_upsert
