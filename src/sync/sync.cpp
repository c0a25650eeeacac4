// The first attempt just writes its plan, which takes the fewest statements and one subtransaction.
// If anything goes wrong it is rolled back, and the next one is careful: it locks the rows that it
// is going to write, and plans again until none of them has changed in between. It keeps its locks
// from plan to plan, so even busy rows cannot hold it up for ever.
#include "sync/sync.h"

#include "pg/deadlocks.h"
#include "pg/errors.h"
#include "row/row_statements.h"
#include "sync/careful_writer.h"
#include "sync/turns.h"

namespace article_upsert {
namespace {

// Each new plan means that another transaction has made progress.
constexpr int max_plans = 1000;

// Giving up our rows ends a deadlock, unless that is about a row that was written earlier.
constexpr int max_deadlocks = 20;
constexpr int max_deadlocks_after_writes = 4;

class Sync {
public:
    Sync(SyncState& sync, Feed& feed, ResultPacker pack, ResultEmitter emit)
        : sync_(sync), feed_(feed), pack_(pack), emit_(emit),
          is_careful_(!sync.table.can.address_by_ctid) {}

    void run() {
        for (;;) {
            bool is_done = false;
            is_writing_ = false;
            ErrorData* error = try_in_subtransaction(
                [&] { return is_done = attempt(); },
                [&](const ErrorData& raised) { return allows_new_attempt(raised); });
            if (error == nullptr && is_done)
                return;
            if (error != nullptr && error->sqlerrcode == ERRCODE_T_R_DEADLOCK_DETECTED)
                pause_after_deadlock();
            sync_.error_context.clear();
            is_careful_ = true;
        }
    }

private:
    bool attempt() {
        if (!sync_.options.dry_run)
            wait_for_turn(sync_, feed_);
        do {
            if (++plans_ > max_plans)
                ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
                        errmsg("could not sync table \"%s\" due to concurrent writes",
                               sync_.table.name),
                        errdetail("The call lost %d races in a row.", max_plans));
            MemoryContextReset(context_);
            if (in_context(context_, [&] { return plan_and_write(); }))
                return true;
        } while (is_careful_);
        return false;
    }

    bool plan_and_write() {
        Report report(sync_, feed_, pack_);
        Plan plan(sync_, feed_, report);
        bool is_done = sync_.options.dry_run || plan.writes().empty() || write(plan, report);
        if (is_done)
            report.emit(emit_);
        plan.close();
        report.close();
        return is_done;
    }

    bool write(Plan& plan, Report& report) {
        Writer writer(sync_, plan, report);
        is_writing_ = true;
        bool is_written = is_careful_ ? write_carefully(plan, writer) : writer.write(plan.writes());
        is_writing_ = false;
        return is_written;
    }

    bool write_carefully(Plan& plan, Writer& writer) {
        std::optional<RowVersion> changed = writer.lock_rows();
        // Only a policy can keep a row that has not changed from being locked.
        if (changed && std::exchange(last_changed_, changed) == changed &&
            sync_.call.has_row_security)
            report_read_only_row(sync_.table);
        if (changed)
            return false;

        bool is_written = false;
        try_in_subtransaction(
            [&] { return is_written = CarefulWriter(sync_, plan, writer, races_).write(); },
            [](const ErrorData& /*unused*/) { return false; });
        return is_written;
    }

    bool allows_new_attempt(const ErrorData& error) {
        switch (error.sqlerrcode) {
        case ERRCODE_T_R_DEADLOCK_DETECTED:
            return deadlocks_++ < (had_written_ ? max_deadlocks_after_writes : max_deadlocks);
        case ERRCODE_T_R_SERIALIZATION_FAILURE:
            return is_writing_ && rows_can_move(sync_.call);
        default:
            return is_writing_ && !is_careful_ &&
                   (is_row_fault(error) ||
                    error.sqlerrcode == ERRCODE_TRIGGERED_DATA_CHANGE_VIOLATION);
        }
    }

    SyncState& sync_;
    Feed& feed_;
    ResultPacker pack_;
    ResultEmitter emit_;
    MemoryContext context_ = make_context("article_upsert plan");
    bool had_written_ = transaction_has_written();
    bool is_careful_;
    bool is_writing_ = false;
    int plans_ = 0;
    int deadlocks_ = 0;
    std::optional<RowVersion> last_changed_;
    RaceHistory races_;
};

} // namespace

void sync_table(Call& call, RowSource& source, ResultPacker pack, ResultEmitter emit) {
    MemoryContext context = make_context("article_upsert sync");
    in_context(context, [&] {
        SyncState sync(call);
        // It stays open, as the inputs may point to its toasted values.
        source.open();
        sync.error_context.during([&] {
            Feed feed(sync, source);
            with_repeated_deadlock_checks([&] { Sync(sync, feed, pack, emit).run(); });
            feed.close();
        });
        source.close();
    });
    MemoryContextDelete(context);
}

} // namespace article_upsert
