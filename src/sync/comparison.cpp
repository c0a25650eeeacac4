#include "sync/comparison.h"

namespace article_upsert {
namespace {

// The inputs of a bucket that do not fit are left to the matching.
constexpr size_t max_bucket_bytes = size_t{32} * 1024 * 1024;

class BucketJoin {
public:
    BucketJoin(SyncState& sync, Feed& feed, StoredRows& stored, Report& report, Difference& left)
        : sync_(sync), feed_(feed), stored_(stored), report_(report), left_(left) {}

    void join(int bucket) {
        load_inputs(bucket);
        build_table();

        Buckets& rows = stored_.buckets();
        Buckets::Location at = Buckets::first_in(bucket);
        auto probe_next = [&] {
            if (!rows.has_record(at))
                return false;
            left_.rows.push_back(at);
            if (probe(rows.read(at)))
                left_.rows.pop_back();
            return true;
        };
        // A rule that refuses the pair will do so again when its input is decided.
        sync_.repeat_catching_errors(
            probe_next, [](ErrorData* /*unused*/) {}, [] {});

        for (const Candidate& candidate : candidates_)
            if (candidate.record != nullptr)
                left_.inputs.push_back(candidate.location);
    }

private:
    struct Candidate {
        Buckets::Location location;
        char* record; // NULL once it is dropped
    };

    struct Slot {
        uint32 hash; // 0 if it is free
        int32 candidate;
    };

    void load_inputs(int bucket) {
        Buckets& inputs = feed_.buckets();
        bool has_rows = stored_.buckets().has_record(Buckets::first_in(bucket));
        size_t bytes = 0;
        for (Buckets::Location at = Buckets::first_in(bucket); inputs.has_record(at);) {
            CHECK_FOR_INTERRUPTS();
            Buckets::Location location = at;
            size_t size = 0;
            char* record = inputs.read(at, &size);
            const auto& header = RecordReader(record).get<InputHeader>();
            if (has_rows && !header.has_fault && feed_.is_alone(header.position) &&
                (bytes += size) <= max_bucket_bytes) {
                candidates_.push_back({location, record});
            } else {
                left_.inputs.push_back(location);
                inputs.discard(location, record);
            }
        }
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

    // Whether the row is dropped.
    bool probe(char* record) {
        const Slot& slot = slot_for(RecordReader(record).get<RowHeader>().hash);
        if (slot.hash == 0 || candidates_[slot.candidate].record == nullptr)
            return false;
        Candidate& candidate = candidates_[slot.candidate];

        Input input = feed_.unpack(candidate.record);
        Match match = stored_.unpack(record);
        if (!are_only_each_others(input.keyed.search, match.row))
            return false;
        Call& call = sync_.call;
        Decision decision =
            decide_on_match(call.request, call.evaluator, call.only_if, input.keyed.input, match);
        if (decision.write != Write::none)
            return false;

        report_.add(input.position, decision);
        candidate.record = nullptr;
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
    Report& report_;
    Difference& left_;
    GrowingArray<Candidate> candidates_;
    std::span<Slot> slots_;
    Row parts_ = sync_.make_parts();
};

} // namespace

Difference compare(SyncState& sync, Feed& feed, StoredRows& stored, Report& report) {
    Difference left;
    int bucket = 0;
    sync.repeat([&] {
        BucketJoin(sync, feed, stored, report, left).join(bucket);
        sync.report_progress(left.dropped_rows + left.inputs.size(), "comparing");
        return ++bucket < feed.buckets().count();
    });
    return left;
}

} // namespace article_upsert
