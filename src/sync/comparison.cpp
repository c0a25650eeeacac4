#include "sync/comparison.h"

namespace article_upsert {
namespace {

class BucketJoin {
public:
    BucketJoin(SyncState& sync, Feed& feed, StoredRows& stored, PairHandler on_pair,
               Difference& left)
        : sync_(sync), feed_(feed), stored_(stored), on_pair_(on_pair), left_(left) {}

    void join(int bucket) {
        load_inputs(bucket);
        build_table();

        Spool::ByteOffset offset = 0;
        sync_.repeat([&] {
            std::span<Spool::Record> rows = stored_.buckets()[bucket].read_next(offset);
            probe_all(bucket, rows);
            return !rows.empty();
        });

        for (const Candidate& candidate : candidates_)
            if (!candidate.record.empty())
                left_.inputs.push_back(candidate.location);
    }

private:
    struct Candidate {
        Buckets::Location location;
        std::span<char> record; // empty once it is dropped
    };

    struct Slot {
        uint32 hash; // 0 if it is free
        int32 candidate;
    };

    void load_inputs(int bucket) {
        Spool& inputs = feed_.buckets()[bucket];
        Spool::ByteOffset offset = 0;
        auto load_some = [&](bool has_room) {
            CHECK_FOR_INTERRUPTS();
            std::span<Spool::Record> records = inputs.read_next(offset);
            for (const Spool::Record& record : records) {
                const auto& header = RecordReader(record.bytes).get<InputHeader>();
                if (stored_.repeats().has(header.position))
                    continue;
                Buckets::Location location = Buckets::location_of(bucket, record);
                if (has_room && !header.has_fault && may_drop_pairs_ &&
                    feed_.is_alone(header.position))
                    candidates_.push_back({location, record.bytes});
                else
                    left_.inputs.push_back(location);
            }
            return !records.empty();
        };

        // The inputs that do not fit are left to the matching.
        while (static_cast<size_t>(offset) < Buckets::max_bucket_bytes())
            if (!load_some(true))
                return;
        sync_.repeat([&] { return load_some(false); });
    }

    void build_table() {
        slots_ = make_array<Slot>(std::bit_ceil(2 * static_cast<size_t>(candidates_.size()) + 1));
        for (int32 i = 0; i < candidates_.size(); i++) {
            uint32 hash = RecordReader(candidates_[i].record).get<InputHeader>().hash;
            slot_for(hash) = {hash, i};
        }
    }

    Slot& slot_for(uint32 hash) const {
        size_t slot = hash & (slots_.size() - 1);
        while (slots_[slot].hash != 0 && slots_[slot].hash != hash)
            slot = (slot + 1) & (slots_.size() - 1);
        return slots_[slot];
    }

    void probe_all(int bucket, std::span<Spool::Record> rows) {
        auto keep = [&](size_t i) { left_.rows.push_back(Buckets::location_of(bucket, rows[i])); };
        auto probe = [&](size_t i) {
            Slot slot = slot_for(RecordReader(rows[i].bytes).get<RowHeader>().hash);
            if (slot.hash == 0 || !drop_pair(candidates_[slot.candidate], rows[i].bytes))
                keep(i);
            return true;
        };
        // A rule that refuses a pair will do so again when its input is decided.
        visit_catching_errors(sync_.watch, rows.size(), probe,
                              [&](size_t i, ErrorData* /*unused*/) { keep(i); });
    }

    bool drop_pair(Candidate& candidate, std::span<char> record) {
        if (candidate.record.empty())
            return false;
        Input input = feed_.unpack(candidate.record);
        Match match = stored_.unpack(record);
        if (!are_only_each_others(input.keyed.search, match.row))
            return false;
        Call& call = sync_.call;
        Decision decision =
            decide_on_match(call.request, call.evaluator, call.only_if, input.keyed.input, match);
        if (decision.write != Write::none)
            return false;

        on_pair_(input, decision);
        candidate.record = {};
        left_.dropped_rows += !call.request.soft_delete.is_marked(match.row);
        return true;
    }

    // The input is alone, so no other has its values. That also keeps the others off the row, if
    // the row has no values besides.
    bool are_only_each_others(const SearchKeys& search, Row row) const {
        if (!sync_.request.single_row_keys.includes(search.used))
            return false;
        SearchKeys stored = {.parts = parts_};
        for (int key : feed_.used_keys())
            if (sync_.entry_of(key, row, parts_))
                stored.used.add(key);
        return is_same_search(sync_.request, search, stored);
    }

    SyncState& sync_;
    Feed& feed_;
    StoredRows& stored_;
    PairHandler on_pair_;
    Difference& left_;
    GrowingArray<Candidate> candidates_;
    std::span<Slot> slots_;
    Row parts_ = sync_.make_parts();
    bool may_drop_pairs_ = !sync_.call.has_children(); // the lists of an unchanged row may differ
};

} // namespace

Difference compare(SyncState& sync, Feed& feed, StoredRows& stored, PairHandler on_pair) {
    Difference left;
    left.dropped_rows = stored.repeats().count();
    int bucket = 0;
    sync.repeat([&] {
        BucketJoin(sync, feed, stored, on_pair, left).join(bucket);
        sync.tally.report_stage(left.dropped_rows + left.inputs.size(), "comparing");
        return ++bucket < feed.buckets().count();
    });
    return left;
}

} // namespace article_upsert
