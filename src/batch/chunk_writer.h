// Writes the chunks of a batch: as sets where that works, and row by row where it does not.
//
// A step is one set or one row. Any step may have to be rolled back, but a subtransaction for each
// would use up transaction ids. So steps are taken in runs that share one. If a step fails, the
// steps before it in its run are taken again, and it is then dealt with by itself.
#pragma once

#include "batch/chunk_reader.h"
#include "batch/pace.h"
#include "batch/set_upsert.h"
#include "row/single_row.h"

namespace article_upsert {

// Whether it is clear from the start that no set will be tried.
bool goes_row_by_row(const Call& call);

class ChunkWriter {
public:
    ChunkWriter(BulkCall& batch, ChunkReader& reader, ResultHandler on_result);

    void write(std::span<const BatchRow> rows);

    // Writes all the rows in one subtransaction, or else none and returns false. write() must then
    // go on with them, unless "is_expected" has taken an error that would otherwise be thrown.
    using ErrorTest = FunctionRef<bool(const ErrorData&)>;
    bool try_as_one_run(std::span<const BatchRow> rows, ErrorTest is_expected);

private:
    static constexpr size_t recent_rows = 256;

    enum class State : uint8 {
        // A run takes as many steps as it can.
        running,
        // The run must take all rows, as nothing around it could roll a part of them back.
        running_once,
        // A later step of a run has failed, and the next run takes the good steps before it.
        redoing_before_set,
        redoing_before_row,
        // The first step of a run was a set that lost a race, and it is tried again.
        retrying_set,
        // The next row has failed in a run, and now gets the whole protocol of a single call.
        isolating_row,
    };

    struct Run {
        Vector<const Decision*> decisions; // for the first rows, in order
        int64 rejects = 0;
        size_t steps = 0;    // counts those that are complete
        size_t set_rows = 0; // the size of the step in hand, or 0 if that is a single row
        SetHistory set;
    };

    struct RecentRow {
        uint64 key_hash;
        std::optional<RowVersion> version;
    };

    // These return how many of the first rows they have settled, which may be none.
    size_t write_run(std::span<const BatchRow> rows, ErrorTest is_expected);
    size_t write_isolated(const BatchRow& chunk_row);

    // These return false if the run has to be rolled back.
    bool take_steps(Run& run, std::span<const BatchRow> rows);
    bool take_row(Run& run, const BatchRow& chunk_row);
    bool take_set(Run& run, std::span<const BatchRow> rows);

    size_t rows_for_set(std::span<const BatchRow> rows) const;
    bool can_recover(const Run& run, const ErrorData& error) const;
    State state_after_failure(const Run& run, const BatchRow& first, const ErrorData* error);
    bool is_worth_retry(size_t set_rows, const ErrorData* error);
    void add_result(const BatchRow& row, const Decision& decision);
    RowState state_for(const KeyedRow& keyed);

    BulkCall& batch_;
    Call& call_;
    ChunkReader& reader_;
    ResultHandler on_result_;
    MemoryContext scratch_ = make_context("article_upsert rows in hand");
    std::span<RecentRow> recent_ = make_array<RecentRow>(recent_rows); // written alone; by hash

    State state_ = State::running;
    size_t steps_to_redo_ = 0; // is above 0 in the two redoing states, and only there
    SetHistory retried_set_;   // is blank unless the state is retrying_set

    bool tries_sets_;
    Pace pace_;
    int64 suspect_before_ = 0; // a set of the rows before this position has failed
};

} // namespace article_upsert
