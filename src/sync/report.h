// Takes the results of a sync in any order, and passes them on in the order of the input.
#pragma once

#include "sync/feed.h"
#include "sync/sync.h"

namespace article_upsert {

class Report {
public:
    Report(SyncState& sync, Feed& feed, ResultPacker pack);

    // A result's line is its input's position, or one of those that this adds after the last.
    void add_lines_for_deletes(int32 count);

    bool shows(const Decision& decision) const {
        return decision.action != Action::unchanged || sync_.options.results == Results::all;
    }

    // Replaces what the line had: a write that was rolled back is made or rejected later.
    // Raises the error of one rejected row too many.
    void add(int64 line, const Decision& decision);

    // The same for an input with a fault, which has been counted already.
    void add_fault(const Input& input, const Match* match);

    // Whether the input at this position was not applied: it is rejected, skipped or stale.
    bool is_set_aside(int64 position) const { return is_set_aside_[position - 1]; }

    void emit(ResultEmitter emit);
    void close() { results_.close(); }

private:
    static constexpr Spool::ByteOffset no_result = -1;

    void store(int64 line, const Decision& decision);

    SyncState& sync_;
    Feed& feed_;
    ResultPacker pack_;
    Spool results_{memory_budget(8)}; // they are read in another order than they are written
    GrowingArray<Spool::ByteOffset> offsets_;                        // by line
    std::span<bool> is_set_aside_ = make_array(feed_.size(), false); // by position
    MemoryContext packing_ = make_context("article_upsert result");
};

} // namespace article_upsert
