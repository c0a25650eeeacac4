// An input that gives all columns of the keys, just as the row has them, has the row's entries in
// their unique indexes. So it matches no other row, and if it is alone no other input matches this.
#include "sync/repeats.h"

#include "sync/record.h"

namespace article_upsert {

Repeats::Repeats(SyncState& sync, Feed& feed, bool is_wanted) : sync_(sync), feed_(feed) {
    if (!is_wanted || !can_compare())
        return;
    versions_ = make_array<RowVersion>(feed.size());
    slots_ = make_array<Slot>(std::bit_ceil(size_t{2} * feed.size() + 1));

    Spool::ByteOffset offset = 0;
    sync.repeat([&] {
        std::span<Spool::Record> records = feed.buckets()[0].read_next(offset);
        for (const Spool::Record& record : records)
            if (const auto& header = RecordReader(record.bytes).get<InputHeader>();
                !header.has_fault && feed.is_alone(header.position))
                slot_for(header.hash) = {header.hash, static_cast<uint32>(record.offset)};
        return !records.empty();
    });
}

bool Repeats::can_compare() {
    const Request& request = sync_.request;
    for (int key : feed_.used_keys()) {
        // An input that cannot be inserted searches a partial index that would not hold it.
        if (!request.inserts && !sync_.key(key).predicate.empty())
            return false;
        key_columns_ |= sync_.key(key).reach - sync_.table.generated;
    }
    ColumnSet computed =
        (request.not_as_given - request.kept - request.following_changes) | request.checked;
    return feed_.is_in_memory() && !key_columns_.empty() && feed_.given().includes(key_columns_) &&
           request.single_row_keys.includes(feed_.used_keys()) &&
           !feed_.given().overlaps(computed) && !key_columns_.overlaps(request.computed_on_insert);
}

Repeats::Slot& Repeats::slot_for(uint32 hash) const {
    size_t slot = hash & (slots_.size() - 1);
    while (slots_[slot].hash != 0 && slots_[slot].hash != hash)
        slot = (slot + 1) & (slots_.size() - 1);
    return slots_[slot];
}

bool Repeats::take(uint32 hash, const Fetched& row) {
    if (slots_.empty() || hash == 0 || slot_for(hash).hash == 0)
        return false;
    RecordReader reader(feed_.buckets()[0].read(slot_for(hash).offset));
    int64 position = reader.get<InputHeader>().position;
    if (has(position) || !reader.is_part_of(sync_.table, row.columns, key_columns_))
        return false;

    // The input writes no column, but its row may still be skipped, stale or revived.
    static const ColumnSet nothing;
    Call& call = sync_.call;
    Match match = {{}, row.version, row.columns, nullptr};
    if (decide_on_match(call.request, call.evaluator, call.only_if, {row.columns, &nothing}, match)
            .action != Action::unchanged)
        return false;

    versions_[position - 1] = row.version;
    count_++;
    return true;
}

void Repeats::finish() {
    if (!slots_.empty())
        pfree(std::exchange(slots_, {}).data());
}

void Repeats::for_each(PairHandler visit) {
    if (versions_.empty())
        return;
    sync_.for_each_record(feed_.buckets()[0], [&](std::span<char> record) {
        if (!has(RecordReader(record).get<InputHeader>().position))
            return;
        Input input = feed_.unpack(record);
        Match match = {{}, versions_[input.position - 1], input.keyed.input.row, nullptr};
        visit(input, {Action::unchanged, Write::none, match.row, &match});
    });
}

} // namespace article_upsert
