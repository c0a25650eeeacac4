#include "sync/parked_rows.h"

#include "sync/record.h"

namespace article_upsert {

void ParkedRows::add(int32 change, const ParkedRow& row) {
    RecordWriter writer;
    for (const Match* match : {&row.before, &row.now}) {
        writer.put(match->version.tableoid);
        writer.put(match->version.ctid);
        writer.put(match->version.xmin);
        writer.put_row(table_, match->row, columns_);
    }
    writer.put_row(table_, row.now.row, row.columns);
    offsets_.resize(change_count_, not_parked);
    offsets_[change] = spool_.append(writer.record());
}

std::optional<ParkedRow> ParkedRows::take(int32 change) {
    if (offsets_.empty() || offsets_[change] == not_parked)
        return std::nullopt;
    RecordReader reader(spool_.read(std::exchange(offsets_[change], not_parked)));
    ParkedRow row = {};
    for (Match* match : {&row.before, &row.now}) {
        match->version = {reader.get<Oid>(), reader.get<ItemPointerData>(),
                          reader.get<TransactionId>()};
        match->row = reader.get_row(table_);
    }
    reader.get_row(table_, &row.columns);
    return row;
}

} // namespace article_upsert
