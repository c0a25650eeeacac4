// The first attempt just writes its plan, which takes the fewest statements and one subtransaction.
// If anything goes wrong it is rolled back, and the next one is careful: it locks the rows that it
// is going to write, and plans again until none of them has changed in between. It keeps its locks
// from plan to plan, so even busy rows cannot hold it up for ever.
#include "sync/sync.h"

#include "pg/deadlocks.h"
#include "pg/errors.h"
#include "sync/careful_writer.h"
#include "sync/turns.h"
#include "write/failure.h"
#include "sync/result_check.h"
#include "write/relations.h"
#include "write/call_locks.h"
#include "sync/doubled_keys.h"

namespace article_upsert {
namespace {

class Sync {
public:
    Sync(SyncState& sync, Feed& feed, ResultPacker pack, ResultEmitter emit)
        : sync_(sync), feed_(feed), pack_(pack), emit_(emit),
          mode_(sync.table.can.address_by_ctid ? Mode::hopeful : Mode::careful) {}

    void run() {
        for (;;) {
            ErrorData* error = try_in_subtransaction(
                [&] { return attempt(); },
                [&](const ErrorData& raised) { return allows_new_attempt(raised); });
            if (error == nullptr && stage_ == Stage::done)
                return locks_.release();
            if (error != nullptr && classify_failure(sync_.call, *error) == Failure::deadlock)
                locks_.note_deadlock();
            sync_.error_context.clear();
            mode_ = Mode::careful;
        }
    }

private:
    enum class Mode : uint8 {
        hopeful, // writes at once, and is rolled back as a whole
        careful, // locks first, and narrows each failure down
    };

    enum class Stage : uint8 {
        waiting,  // for its turn; it holds no row
        planning, // it has no writes, but in careful mode the locks of earlier plans
        writing,
        done, // the results are out, so nothing may be rolled back
    };

    bool attempt() {
        Assert(stage_ != Stage::done);
        stage_ = Stage::waiting;
        // The lock on a parent is the turn of its children.
        if (!sync_.options.dry_run && sync_.call.scopes == nullptr && wait_for_turn(sync_, feed_))
            locks_.enter();
        do {
            if (++plans_ > limits::lost_races)
                report_starvation(sync_.call);
            MemoryContextReset(context_);
            sync_.watch.other_writes = {};
            in_context(context_, [&] { sync_.watch.during([&] { plan_and_write(); }); });
        } while (stage_ != Stage::done && mode_ == Mode::careful);
        return stage_ == Stage::done;
    }

    void plan_and_write() {
        Assert(stage_ == Stage::waiting || (stage_ == Stage::planning && mode_ == Mode::careful));
        stage_ = Stage::planning;
        Report report(sync_, feed_, pack_);
        SyncPlan plan(sync_, feed_, report);
        require_current_children(sync_, feed_, plan);
        if (sync_.options.dry_run || write(plan, report)) {
            stage_ = Stage::done;
            report.emit(emit_);
        }
        plan.close();
        report.close();
    }

    // Returns false after a lost race. Only in careful mode have the writes then been undone.
    bool write(SyncPlan& plan, Report& report) {
        Writer writer(sync_, plan, report);
        stage_ = Stage::writing;
        bool is_written = mode_ == Mode::careful && !plan.writes().empty()
                              ? write_carefully(plan, writer)
                              : writer.write(plan.writes()) && is_intact(plan, writer);
        writer.close();
        stage_ = Stage::planning;
        return is_written;
    }

    bool write_carefully(SyncPlan& plan, Writer& writer) {
        if (std::optional<RowVersion> missed = writer.lock_rows()) {
            check_missed_lock(sync_.call, std::exchange(last_missed_, missed) == missed);
            return false;
        }

        bool is_written = false;
        try_in_subtransaction(
            [&] {
                return is_written = CarefulWriter(sync_, plan, writer, races_).write() &&
                                    is_intact(plan, writer);
            },
            [](const ErrorData& /*unused*/) { return false; });
        return is_written;
    }

    bool is_intact(SyncPlan& plan, const Writer& writer) {
        refuse_doubled_keys(sync_, feed_, plan);
        return check_result(sync_, feed_, plan, writer.may_have_changed_key());
    }

    bool allows_new_attempt(const ErrorData& error) {
        Failure failure = classify_failure(sync_.call, error);
        if (failure == Failure::deadlock)
            return stage_ != Stage::done && deadlocks_.allow_another();
        if (failure == Failure::moved_row)
            return stage_ != Stage::done;
        return stage_ == Stage::writing && mode_ == Mode::hopeful && can_narrow(failure);
    }

    SyncState& sync_;
    Feed& feed_;
    ResultPacker pack_;
    ResultEmitter emit_;
    MemoryContext context_ = make_context("article_upsert plan");
    Mode mode_;
    Stage stage_ = Stage::waiting;
    int plans_ = 0;
    DeadlockRetries deadlocks_{sync_.call};
    CallLocks locks_{sync_.call, transaction_has_written(), CallLocks::Order::sync};
    std::optional<RowVersion> last_missed_; // the row that the last plan could not lock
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
            Feed feed(sync, looking_ahead(source, sync));
            with_repeated_deadlock_checks([&] { Sync(sync, feed, pack, emit).run(); });
            feed.close();
        });
        source.close();
    });
    MemoryContextDelete(context);
}

} // namespace article_upsert
