#include "batch/chunk_writer.h"

#include "pg/errors.h"
#include "pg/snapshot.h"
#include "row/row_statements.h"

namespace article_upsert {
namespace {

constexpr size_t max_set_attempts = 8;
constexpr size_t max_patience = 1024;

// A run's decisions stay in memory until it commits.
constexpr size_t max_run_bytes = size_t{24} * 1024 * 1024;

// How many inserts a set may lose before it is divided. Its parts take their rows out of key order,
// and may deadlock with the winners. So a small set, which is cheap to repeat, keeps trying longer.
size_t max_collisions(size_t set_rows) {
    constexpr size_t max_repeated_rows = size_t{128} * 1024;
    return std::clamp<size_t>(max_repeated_rows / set_rows, max_set_attempts, 64);
}

} // namespace

bool goes_row_by_row(const Call& call) {
    const Table& table = call.table;
    return table.is_order_sensitive || call.history.order_mattered ||
           (call.has_row_security && table.has_order_sensitive_policy) ||
           (table.rewrites_rows && !can_read_inserted_rows(call));
}

ChunkWriter::ChunkWriter(BatchState& batch, ChunkReader& reader, Tally& tally)
    : batch_(batch), call_(batch.call), reader_(reader), tally_(tally),
      tries_sets_(!goes_row_by_row(batch.call)) {}

void ChunkWriter::write(std::span<const BatchRow> rows) {
    while (!rows.empty()) {
        CHECK_FOR_INTERRUPTS();
        rows = rows.subspan(in_context(scratch_, [&] { return write_some(rows); }));
        MemoryContextReset(scratch_);
        tally_.report_progress_if_due();
    }
}

size_t ChunkWriter::write_some(std::span<const BatchRow> rows) {
    bool shares_nothing = rows.size() == 1 || rows.front().position == careful_position_;
    return shares_nothing ? write_carefully(rows.front()) : write_run(rows);
}

size_t ChunkWriter::write_run(std::span<const BatchRow> rows) {
    Pace pace_at_start = pace_;
    Run run = {.decisions = {}, .set = next_set_};
    bool is_complete = false;
    ErrorData* error =
        try_in_subtransaction([&] { return is_complete = take_steps(run, rows); },
                              [&](const ErrorData& raised) { return can_recover(run, raised); });
    batch_.error_context.clear();

    if (error == nullptr && is_complete) {
        for (size_t i = 0; i < run.decisions.size(); i++)
            tally_.add(rows[i].position, *run.decisions[i], &rows[i].raw);
        max_steps_ = any_number;
        next_set_ = {};
        return run.decisions.size();
    }

    pace_ = pace_at_start;
    if (run.steps > 0)
        max_steps_ = run.steps;
    if (run.set_rows == 0)
        careful_position_ = rows.front().position + std::ssize(run.decisions);
    else if (run.steps == 0)
        note_failed_set(run, rows.front(), error);
    return 0;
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

        if (++run.steps == max_steps_ || is_suspect || run.decisions.size() == rows.size() ||
            !tally_.allows_rejects(run.rejects) || tally_.is_progress_due() ||
            MemoryContextMemAllocated(scratch_, false) > max_run_bytes)
            return true;
    }
}

// 0 if the next row goes alone.
size_t ChunkWriter::rows_for_set(std::span<const BatchRow> rows) const {
    if (!tries_sets_ || batch_.watch.order_matters() || pace_.rows_alone > 0)
        return 0;
    size_t count = std::min(pace_.window, rows.size() - (rows.back().fails_call ? 1 : 0));
    return count > 1 ? count : 0;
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

    run.decisions.push_back(make<Decision>(*decision));
    run.rejects += decision->action == Action::rejected;
    if (pace_.rows_alone > 0)
        pace_.rows_alone--;
    return true;
}

bool ChunkWriter::take_set(Run& run, std::span<const BatchRow> rows) {
    run.set.expects_few_writes = pace_.had_few_writes;
    std::span<const Step> steps = upsert_set(batch_, rows, run.set);
    if (steps.empty() || batch_.watch.order_matters())
        return false;

    size_t kept = 0;
    run.decisions.reserve(run.decisions.size() + (run.steps == 0 ? steps.size() : 0));
    for (const Step& step : steps) {
        const Decision& decision = step.decision;
        run.decisions.push_back(&decision);
        run.rejects += decision.action == Action::rejected;
        kept += decision.match != nullptr && decision.write == Write::none;
    }
    pace_.had_few_writes = kept > steps.size() / 2;
    pace_.adapt(rows.size(), steps.size());
    run.set = {};
    return true;
}

// Whether the step could end otherwise, or as a reject, if it were dealt with by itself.
bool ChunkWriter::can_recover(const Run& run, const ErrorData& error) const {
    if (error.sqlerrcode == ERRCODE_T_R_SERIALIZATION_FAILURE)
        return rows_can_move(call_);
    if (run.set_rows > 0)
        return !is_interruption(error);
    return error.sqlerrcode == ERRCODE_UNIQUE_VIOLATION ||
           error.sqlerrcode == ERRCODE_EXCLUSION_VIOLATION ||
           (is_row_fault(error) && tally_.allows_rejects(run.rejects + 1));
}

// After a lost race the same rows are tried again. Otherwise fewer rows will show which is at
// fault.
void ChunkWriter::note_failed_set(const Run& run, const BatchRow& first, const ErrorData* error) {
    suspect_before_ = std::max(suspect_before_, first.position + static_cast<int64>(run.set_rows));
    next_set_ = run.set;
    tries_sets_ = !next_set_.met_meddling_trigger;

    if (error == nullptr) {
        if (!next_set_.collided && ++next_set_.other_failures < max_set_attempts)
            return;
    } else if (error->sqlerrcode == ERRCODE_UNIQUE_VIOLATION && call_.can_race) {
        next_set_.collided = true;
        if (++next_set_.collisions < max_collisions(run.set_rows))
            return;
    }

    next_set_ = {};
    pace_.had_few_writes = false;
    pace_.adapt(run.set_rows, 0);
}

size_t ChunkWriter::write_carefully(const BatchRow& chunk_row) {
    Decision decision;
    RowState state;
    auto upsert = [&] {
        with_current_snapshot(call_.table.input_may_run_queries, [&] {
            BatchRow row = reader_.in_its_turn(chunk_row);
            state = state_for(row.keyed);
            decision = row.fault != nullptr ? Decision::rejection(row.fault, nullptr)
                                            : upsert_one(call_, row.keyed, state);
        });
        return true;
    };

    batch_.error_context.set(chunk_row.position);
    if (!tally_.allows_rejects(1))
        upsert();
    else if (ErrorData* fault = try_in_subtransaction(upsert, &is_row_fault))
        decision = Decision::rejection(fault, state.matches);
    batch_.error_context.clear();

    tally_.add(chunk_row.position, decision, &chunk_row.raw);
    if (pace_.rows_alone > 0)
        pace_.rows_alone--;
    return 1;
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

// The window stays within a constant factor of what was last settled, and so does wasted work.
void ChunkWriter::Pace::adapt(size_t tried, size_t settled) {
    if (settled == tried) {
        window = std::max(window, 2 * tried);
        patience = min_window;
        return;
    }

    window = std::max(min_window, settled > 0 ? 2 * settled : tried / 4);
    if (settled < min_window / 2 && tried <= min_window) {
        rows_alone = patience;
        patience = std::min(2 * patience, max_patience);
    }
}

} // namespace article_upsert
