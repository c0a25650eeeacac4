// The rows that hold the value of "park" for now. Where cycles overlap, that can be most of a feed,
// so they are kept in a spool.
#pragma once

#include "pg/growing_array.h"
#include "pg/spool.h"
#include "rules/match.h"

namespace article_upsert {

struct ParkedRow {
    Match before;
    Match now;
    ColumnSet columns; // these have the value
};

class ParkedRows {
public:
    // It keeps these columns of each row.
    ParkedRows(const Table& table, const ColumnSet& columns, int32 change_count)
        : table_(table), columns_(columns), change_count_(change_count) {}

    void add(int32 change, const ParkedRow& row);

    // Returns the change's row in the current memory context, if it is parked, and forgets it.
    std::optional<ParkedRow> take(int32 change);

    void close() { spool_.close(); }

private:
    static constexpr Spool::ByteOffset not_parked = -1;

    const Table& table_;
    const ColumnSet& columns_;
    int32 change_count_;
    Spool spool_;
    GrowingArray<Spool::ByteOffset> offsets_; // by change; empty until a row is parked
};

} // namespace article_upsert
