// Writes the chunks of a batch: as sets where that works, and row by row where it does not.
#pragma once

#include "batch/key_functions.h"
#include "batch/tally.h"

namespace article_upsert {

class ChunkWriter {
public:
    ChunkWriter(Call& call, const KeyFunctions& functions, Tally& tally, Blame& blame)
        : call_(call), functions_(functions), tally_(tally), blame_(blame) {}

    void write(std::span<const BatchRow> rows);

private:
    // These return how many of the first rows they have settled.
    size_t write_alone(const BatchRow& row);
    size_t write_together(std::span<const BatchRow> rows);

    std::optional<RowVersion>* likely_place(const SearchKeys& search);
    void adapt(size_t tried, size_t settled);

    struct RecentRow {
        uint64 key_hash;
        std::optional<RowVersion> place;
    };

    static constexpr size_t min_window = 8;
    static constexpr size_t recent_rows = 256;

    Call& call_;
    const KeyFunctions& functions_;
    Tally& tally_;
    Blame& blame_;
    MemoryContext scratch_ = make_context("article_upsert rows in hand");
    std::span<RecentRow> recent_ = make_array<RecentRow>(recent_rows); // written alone; by hash
    bool had_few_writes_ = false;                                      // in the last set
    size_t window_ = PG_INT32_MAX; // the most rows that the next set may have
    size_t rows_alone_ = 0;        // to write before a set is tried again
    size_t patience_ = min_window; // what rows_alone_ becomes when sets keep failing
};

} // namespace article_upsert
