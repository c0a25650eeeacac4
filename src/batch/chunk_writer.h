// Writes the chunks of a batch: as sets where that works, and row by row where it does not.
//
// Either kind of step may have to be rolled back, but a subtransaction for each would use up
// transaction ids. So steps are taken in runs that share one. If a step fails, the steps before it
// in its run are taken again, and it is then dealt with by itself.
#pragma once

#include "batch/chunk_reader.h"
#include "batch/set_upsert.h"
#include "batch/tally.h"
#include "row/single_row.h"

namespace article_upsert {

// Whether it is clear from the start that no set will be tried.
bool goes_row_by_row(const Call& call);

class ChunkWriter {
public:
    ChunkWriter(BatchState& batch, ChunkReader& reader, Tally& tally);

    void write(std::span<const BatchRow> rows);

private:
    static constexpr size_t min_window = 8;
    static constexpr size_t recent_rows = 256;
    static constexpr size_t any_number = PG_INT32_MAX;

    // How large the next steps are.
    struct Pace {
        size_t window = any_number;   // the most rows that the next set may have
        size_t rows_alone = 0;        // to write before a set is tried again
        size_t patience = min_window; // what rows_alone becomes when sets keep failing
        bool had_few_writes = false;  // in the last set

        void adapt(size_t tried, size_t settled);
    };

    struct Run {
        Vector<const Decision*> decisions; // for the first rows, in order
        int64 rejects = 0;
        size_t steps = 0;    // that are complete
        size_t set_rows = 0; // of the step in hand; 0 if it is a single row
        SetHistory set;
    };

    struct RecentRow {
        uint64 key_hash;
        std::optional<RowVersion> version;
    };

    // These return how many of the first rows they have settled, which may be none.
    size_t write_some(std::span<const BatchRow> rows);
    size_t write_run(std::span<const BatchRow> rows);
    size_t write_carefully(const BatchRow& chunk_row);

    // These return false if the run has to be rolled back.
    bool take_steps(Run& run, std::span<const BatchRow> rows);
    bool take_row(Run& run, const BatchRow& chunk_row);
    bool take_set(Run& run, std::span<const BatchRow> rows);

    size_t rows_for_set(std::span<const BatchRow> rows) const;
    bool can_recover(const Run& run, const ErrorData& error) const;
    void note_failed_set(const Run& run, const BatchRow& first, const ErrorData* error);
    RowState state_for(const KeyedRow& keyed);

    BatchState& batch_;
    Call& call_;
    ChunkReader& reader_;
    Tally& tally_;
    MemoryContext scratch_ = make_context("article_upsert rows in hand");
    std::span<RecentRow> recent_ = make_array<RecentRow>(recent_rows); // written alone; by hash
    bool tries_sets_;
    Pace pace_;
    SetHistory next_set_;
    size_t max_steps_ = any_number; // of the next run
    int64 careful_position_ = 0;    // this row has failed in a run
    int64 suspect_before_ = 0;      // a set of the rows before this position has failed
};

} // namespace article_upsert
