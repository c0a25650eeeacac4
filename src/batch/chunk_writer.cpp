#include "batch/chunk_writer.h"

#include "pg/errors.h"
#include "pg/snapshot.h"
#include "write/row_statements.h"
#include "write/failure.h"
#include "write/relations.h"

namespace article_upsert {
namespace {

// A run's decisions stay in memory until it commits.
constexpr size_t max_run_megabytes = 24;

} // namespace

bool goes_row_by_row(const Call& call) {
    const Table& table = call.table;
    return table.is_order_sensitive || call.history.order_mattered ||
           (call.related != nullptr && call.related->needs_order) ||
           (call.has_row_security && table.has_order_sensitive_policy) ||
           (table.rewrites_rows && !can_read_inserted_rows(call));
}

ChunkWriter::ChunkWriter(BulkCall& batch, ChunkReader& reader, ResultHandler on_result)
    : batch_(batch), call_(batch.call), reader_(reader), on_result_(on_result),
      tries_sets_(!goes_row_by_row(batch.call)) {}

void ChunkWriter::write(std::span<const BatchRow> rows) {
    while (!rows.empty()) {
        CHECK_FOR_INTERRUPTS();
        Assert((steps_to_redo_ > 0) ==
               (state_ == State::redoing_before_set || state_ == State::redoing_before_row));
        Assert(state_ == State::retrying_set || retried_set_ == SetHistory());

        // The last row has no later step to share a run with.
        bool is_isolated = state_ == State::isolating_row || rows.size() == 1;
        rows = rows.subspan(in_context(scratch_, [&] {
            return is_isolated ? write_isolated(rows.front())
                               : write_run(rows, [](const ErrorData& /*unused*/) { return false; });
        }));
        MemoryContextReset(scratch_);
        batch_.tally.report_counts();
    }
    state_ = State::running;
}

bool ChunkWriter::try_as_one_run(std::span<const BatchRow> rows, ErrorTest is_expected) {
    Assert(state_ == State::running && rows.size() > 1);
    state_ = State::running_once;
    size_t settled = in_context(scratch_, [&] { return write_run(rows, is_expected); });
    MemoryContextReset(scratch_);
    batch_.tally.report_counts();
    Assert(settled == 0 || settled == rows.size());
    return settled > 0;
}

size_t ChunkWriter::write_run(std::span<const BatchRow> rows, ErrorTest is_expected) {
    Pace pace_at_start = pace_;
    Run run = {.decisions = {}, .set = std::exchange(retried_set_, {})};
    bool is_complete = false;
    auto take = [&] {
        // One reject too many is about to fail the call.
        return is_complete = take_steps(run, rows) && (state_ != State::running_once ||
                                                       run.decisions.size() == rows.size() ||
                                                       !batch_.tally.allows_rejects(run.rejects));
    };
    ErrorData* error = try_in_subtransaction(take, [&](const ErrorData& raised) {
        return can_recover(run, raised) || is_expected(raised);
    });
    batch_.error_context.clear();

    if (error != nullptr || !is_complete) {
        pace_ = pace_at_start;
        steps_to_redo_ = run.steps;
        state_ = state_after_failure(run, rows.front(), error);
        return 0;
    }

    for (size_t i = 0; i < run.decisions.size(); i++)
        add_result(rows[i], *run.decisions[i]);
    steps_to_redo_ = 0;
    state_ = state_ == State::redoing_before_row ? State::isolating_row : State::running;
    return run.decisions.size();
}

bool ChunkWriter::take_steps(Run& run, std::span<const BatchRow> rows) {
    for (;;) {
        CHECK_FOR_INTERRUPTS();
        std::span<const BatchRow> rest = rows.subspan(run.decisions.size());
        run.set_rows = rows_for_set(rest);
        // A set that is likely to fail would take the whole run with it.
        bool is_suspect = run.set_rows > 0 && rest.front().position < suspect_before_;
        if (is_suspect && run.steps > 0)
            return true;

        bool is_taken = false;
        batch_.error_context.set(run.set_rows > 0 ? 0 : rest.front().position);
        with_current_snapshot(call_.table.input_may_run_queries, [&] {
            is_taken = run.set_rows > 0 ? take_set(run, rest.first(run.set_rows))
                                        : take_row(run, rest.front());
        });
        if (!is_taken)
            return false;

        if (++run.steps == steps_to_redo_ || is_suspect || run.decisions.size() == rows.size() ||
            !batch_.tally.allows_rejects(run.rejects) || batch_.tally.is_progress_due() ||
            MemoryContextMemAllocated(scratch_, false) > memory_budget(max_run_megabytes))
            return true;
    }
}

// Returns 0 if the next row goes alone.
size_t ChunkWriter::rows_for_set(std::span<const BatchRow> rows) const {
    if (!tries_sets_ || batch_.watch.order_matters())
        return 0;
    return pace_.rows_for_set(rows.size() - (rows.back().fails_call ? 1 : 0));
}

bool ChunkWriter::take_row(Run& run, const BatchRow& chunk_row) {
    BatchRow row = reader_.in_its_turn(chunk_row);
    std::optional<Decision> decision = Decision::rejection(row.fault, nullptr);
    if (row.fault == nullptr) {
        RowState state = state_for(row.keyed);
        decision = try_upsert_one(call_, row.keyed, state);
    }
    if (!decision)
        return false;
    write_children(batch_, row, *decision);

    run.decisions.push_back(make<Decision>(*decision));
    run.rejects += decision->action == Action::rejected;
    pace_.note_row();
    return true;
}

bool ChunkWriter::take_set(Run& run, std::span<const BatchRow> rows) {
    run.set.expects_few_writes = pace_.expects_few_writes();
    std::span<const SetMember> members = upsert_set(batch_, rows, run.set);
    if (members.empty() || batch_.watch.order_matters())
        return false;

    size_t kept = 0;
    run.decisions.reserve(run.decisions.size() + (run.steps == 0 ? members.size() : 0));
    for (const SetMember& member : members) {
        const Decision& decision = member.decision;
        run.decisions.push_back(&decision);
        run.rejects += decision.action == Action::rejected;
        kept += decision.match != nullptr && decision.write == Write::none;
    }
    pace_.note_set(rows.size(), members.size(), kept);
    run.set = {};
    return true;
}

// Whether the step could end otherwise, or as a reject, if it were dealt with by itself.
bool ChunkWriter::can_recover(const Run& run, const ErrorData& error) const {
    Failure failure = classify_failure(call_, error);
    if (failure == Failure::moved_row || failure == Failure::collision)
        return true;
    return run.set_rows > 0 ? can_narrow(failure)
                            : can_reject(failure) && batch_.tally.allows_rejects(run.rejects + 1);
}

ChunkWriter::State ChunkWriter::state_after_failure(const Run& run, const BatchRow& first,
                                                    const ErrorData* error) {
    if (run.set_rows == 0)
        return run.steps > 0 ? State::redoing_before_row : State::isolating_row;
    if (run.steps > 0)
        return State::redoing_before_set;

    suspect_before_ = std::max(suspect_before_, first.position + static_cast<int64>(run.set_rows));
    tries_sets_ = !run.set.met_meddling_trigger;
    retried_set_ = run.set;
    if (is_worth_retry(run.set_rows, error))
        return State::retrying_set;

    // Fewer rows will show which is at fault.
    retried_set_ = {};
    pace_.note_set(run.set_rows, 0, 0);
    return State::running;
}

// Counts the failure against the set. The error is NULL if the set gave up by itself.
bool ChunkWriter::is_worth_retry(size_t set_rows, const ErrorData* error) {
    SetHistory& set = retried_set_;
    if (error == nullptr)
        return !set.collided && ++set.other_failures < limits::set_attempts;
    if (classify_failure(call_, *error) != Failure::collision || !call_.can_race)
        return false;
    set.collided = true;
    return ++set.collisions < std::clamp(limits::repeated_set_rows / set_rows, limits::set_attempts,
                                         limits::colliding_set_attempts);
}

size_t ChunkWriter::write_isolated(const BatchRow& chunk_row) {
    Decision decision;
    RowState state;
    auto upsert = [&] {
        with_current_snapshot(call_.table.input_may_run_queries, [&] {
            BatchRow row = reader_.in_its_turn(chunk_row);
            state = state_for(row.keyed);
            decision = row.fault != nullptr ? Decision::rejection(row.fault, nullptr)
                                            : upsert_one(call_, row.keyed, state);
            write_children(batch_, row, decision);
        });
        return true;
    };

    auto is_reject = [&](const ErrorData& error) {
        return can_reject(classify_failure(call_, error));
    };

    batch_.error_context.set(chunk_row.position);
    if (!batch_.tally.allows_rejects(1))
        upsert();
    else if (ErrorData* fault = try_in_subtransaction(upsert, is_reject))
        decision = Decision::rejection(fault, state.matches);
    batch_.error_context.clear();

    add_result(chunk_row, decision);
    pace_.note_row();
    state_ = State::running;
    return 1;
}

void ChunkWriter::add_result(const BatchRow& row, const Decision& decision) {
    CHECK_FOR_INTERRUPTS();
    batch_.tally.count(row.position, decision);
    on_result_(row.position, decision, &row.raw);
}

RowState ChunkWriter::state_for(const KeyedRow& keyed) {
    const SearchKeys& search = keyed.search;
    if (search.used.empty() || !call_.table.can.address_by_ctid)
        return {.in_batch = true};

    uint64 hash = batch_.functions.hash(search, search.used.first());
    RecentRow& recent = recent_[hash % recent_rows];
    if (recent.key_hash != hash)
        recent = {hash, std::nullopt};
    return {.in_batch = true, .last_version = &recent.version};
}

} // namespace article_upsert
