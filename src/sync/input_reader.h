// Reads the inputs of a sync, and of a faulty one as much as shows which rows it is about.
#pragma once

#include "input/row_reader.h"
#include "sync/feed.h"

namespace article_upsert {

class InputReader {
public:
    InputReader(SyncState& sync, const RowSource& source);

    // See RowReader::read.
    KeyedRow read(const RawRow& raw, int& failed_column);

    // Takes an input with a fault, and gives it its readable keys and its values for "within".
    void salvage(const RawRow& raw, Input& faulty);

    // Whether the input stands for no stored row, under "keyless": "insert".
    bool is_new_without_key(const InputRow& input) const;

private:
    InputRow salvage_columns(const RawRow& raw, ColumnSet& unreadable);

    MemoryContext context_ = CurrentMemoryContext;
    SyncState& sync_;
    RowReader reader_;
    RowReader* lenient_reader_ = nullptr; // ignores unknown fields; made on first use
};

} // namespace article_upsert
