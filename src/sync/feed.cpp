// An input's record is an InputHeader, its row, and with a fault its unreadable keys and the error.
#include "sync/feed.h"

#include "sync/input_reader.h"
#include "sync/key_sort.h"
#include "sync/record.h"

namespace article_upsert {
namespace {

constexpr uint32 unused_key = 0;

// Marks the inputs that have the same hash in one key. "hashes" has "stride" of them for each.
void mark_shared(std::span<const uint32> hashes, size_t key, size_t stride, std::span<bool> marks) {
    struct Slot {
        uint32 hash;
        uint32 input;
    };
    size_t size = std::bit_ceil(marks.size() + marks.size() / 2 + 1);
    auto* slots =
        static_cast<Slot*>(palloc_extended(size * sizeof(Slot), MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO));

    for (uint32 input = 0; input < marks.size(); input++) {
        CHECK_FOR_INTERRUPTS();
        uint32 hash = hashes[input * stride + key];
        if (hash == unused_key)
            continue;
        size_t slot = hash & (size - 1);
        while (slots[slot].hash != unused_key && slots[slot].hash != hash)
            slot = (slot + 1) & (size - 1);
        if (slots[slot].hash == hash)
            marks[input] = marks[slots[slot].input] = true;
        slots[slot] = {hash, input};
    }
    pfree(slots);
}

[[noreturn]] void report_keyless_reject(ErrorData* fault) {
    const char* reason = "The input has no readable key, so it cannot be rejected: its row would "
                         "be deleted.";
    fault->detail =
        fault->detail != nullptr ? psprintf("%s %s", fault->detail, reason) : pstrdup(reason);
    ReThrowError(fault);
}

} // namespace

class Feed::Loader {
public:
    Loader(Feed& feed, RowSource& source)
        : feed_(feed), sync_(feed.sync_), source_(source), reader_(sync_, source) {
        if (sync_.keys.within != no_key)
            within_.emplace(sync_.key(sync_.keys.within), 1);
    }

    void load() {
        // The cursor belongs to the sync's own transaction, so it is read outside the others.
        while (!(fetched_ = source_.fetch()).empty())
            sync_.repeat_catching_errors([&] { return read_next(); },
                                         [&](ErrorData* fault) { add_faulty(fault); },
                                         [&] { flush(); });
        find_shared_keys();
        if (within_)
            within_->for_each_group(
                [&](Row parts, std::span<const int32> /*unused*/) { keep_within(parts); });
    }

private:
    struct Read {
        Input input;
        const RawRow* raw;
    };

    bool read_next() {
        if (fetched_.empty())
            return false;
        read_.push_back({{feed_.size_ + read_.size() + 1, {}, nullptr}, &fetched_.front()});
        fetched_ = fetched_.subspan(1);

        Read& row = read_.back();
        sync_.error_context.set(row.input.position);
        row.input.keyed = reader_.read(*row.raw, failed_column_);
        return true;
    }

    void add_faulty(ErrorData* fault) {
        name_failed_column(*fault, sync_.table, failed_column_);
        if (!is_reading_fault(*fault, failed_column_))
            ReThrowError(fault);
        sync_.tally.count(read_.back().input.position, Decision::rejection(fault, nullptr));
        feed_.fault_count_++;

        Input& input = read_.back().input;
        input.fault = fault;
        reader_.salvage(*read_.back().raw, input);
        bool is_new =
            input.unreadable_keys.empty() && reader_.is_new_without_key(input.keyed.input);
        if (input.keyed.search.used.empty() && !is_new && sync_.options.delete_missing)
            report_keyless_reject(fault);
    }

    void flush() {
        for (const Read& row : read_) {
            sync_.check_count(++feed_.size_, "inputs");
            add(row.input);
            if (within_)
                add_within(row.input.keyed.input.row);
            if (sync_.tally.can_have_rejects() || sync_.call.has_children())
                add_raw(*row.raw);
        }
        read_.truncate(0);
        last_within_ = {};
        sync_.tally.report_stage(feed_.size_, "reading the input");
    }

    void add(const Input& input) {
        const auto& [row, search, routing_value] = input.keyed;
        feed_.given_ |= *row.given;
        feed_.used_keys_ |= search.used;
        if (feed_.leading_key_ == no_key && !search.used.empty())
            feed_.leading_key_ = search.used.first();

        InputHeader header;
        memset(&header, 0, sizeof header);
        header.hash = murmurhash32(input.position);
        header.position = input.position;
        header.has_fault = input.fault != nullptr;
        header.is_tentative = row.is_tentative;
        for (int key = 0; key < std::ssize(sync_.request.keys()); key++) {
            hashes_.push_back(search.used.has(key) ? bucket_hash(sync_, search, key) : unused_key);
            if (key == feed_.leading_key_ && search.used.has(key))
                header.hash = hashes_.back();
        }

        writer_.begin();
        writer_.put(header);
        writer_.put_row(sync_.table, row.row, *row.given);
        if (input.fault != nullptr) {
            writer_.put(input.unreadable_keys);
            writer_.put(input.fault->sqlerrcode);
            writer_.put_string(input.fault->message);
            writer_.put_string(input.fault->detail);
            writer_.put_string(input.fault->detail_log);
        }
        if (feed_.is_in_memory() && !(*feed_.buckets_)[0].has_room_for(writer_.record().size()))
            divide_buckets();
        feed_.buckets_->append(header.hash, writer_.record());
    }

    void divide_buckets() {
        Buckets* one = feed_.buckets_;
        feed_.buckets_ = in_context(
            context_, [] { return make<Buckets>(Buckets::max_count, memory_budget(4)); });
        sync_.for_each_record((*one)[0], [&](std::span<char> record) {
            feed_.buckets_->append(RecordReader(record).get<InputHeader>().hash,
                                   {record.data(), record.size()});
        });
        one->close();
    }

    void add_within(Row row) {
        // The items of one order mostly come together.
        bool is_new = last_within_.empty();
        for (int column : sync_.keys.within_columns) {
            if (row[column].isnull)
                return;
            is_new = is_new || !sync_.table.columns[column].storage.same_image(
                                   row[column], last_within_[column]);
        }
        if (!is_new || !sync_.scope.holds(row))
            return;
        last_within_ = row;
        Row parts = sync_.make_parts();
        sync_.entry_of(sync_.keys.within, row, parts);
        within_->add(parts, 0);
    }

    void keep_within(Row parts) {
        const Key& key = sync_.key(sync_.keys.within);
        Row row = make_null_row(sync_.table.width());
        for (int number = key.first_part; const KeyPart& part : key.parts)
            row[part.column] = parts[number++];
        writer_.begin();
        writer_.put_row(sync_.table, row, key.columns);
        feed_.within_.append(writer_.record());
    }

    // A jsonb row lies in the argument, which stays.
    void add_raw(const RawRow& raw) {
        writer_.begin();
        writer_.put(raw);
        if (raw.form == RawRow::Form::json_text)
            writer_.put_bytes(raw.json_text, VARSIZE_ANY(raw.json_text));
        else if (raw.form == RawRow::Form::tuple)
            writer_.put_bytes(raw.tuple.data.t_data, raw.tuple.data.t_len);
        feed_.raw_offsets_.push_back(feed_.raw_rows_.append(writer_.record()));
    }

    void find_shared_keys() {
        feed_.may_share_key_ = make_array(feed_.size_, false);
        for (int key : feed_.used_keys_)
            mark_shared(hashes_.elements(), key, sync_.request.keys().size(), feed_.may_share_key_);
        hashes_.release();
    }

    MemoryContext context_ = CurrentMemoryContext;
    Feed& feed_;
    SyncState& sync_;
    RowSource& source_;
    InputReader reader_;
    RecordWriter writer_;
    std::span<const RawRow> fetched_; // and not yet read
    GrowingArray<Read> read_;         // and not yet added
    int failed_column_ = no_column;
    GrowingArray<uint32> hashes_; // for each input, one of each key
    std::optional<KeySort> within_;
    Row last_within_;
};

Feed::Feed(SyncState& sync, RowSource& source) : sync_(sync) {
    Loader(*this, source).load();
    if (sync.call.has_children())
        list_reader_.emplace(sync.request, sync.options, sync.call.relations);
}

Input Feed::unpack(std::span<char> record) const {
    RecordReader reader(record);
    const auto& header = reader.get<InputHeader>();
    auto* given = make<ColumnSet>();
    InputRow row = {reader.get_row(sync_.table, given), given, false, header.is_tentative};

    KeySet unreadable;
    ErrorData* fault = nullptr;
    if (header.has_fault) {
        unreadable = reader.get<KeySet>();
        fault = make<ErrorData>();
        fault->elevel = ERROR;
        fault->sqlerrcode = reader.get<int>();
        fault->message = reader.get_string();
        fault->detail = reader.get_string();
        fault->detail_log = reader.get_string();
    }
    return {header.position,
            {row, make_search_keys(sync_.request, sync_.call.evaluator, row, unreadable)},
            fault,
            unreadable};
}

RawRow Feed::raw_row(int64 position) {
    RecordReader reader(raw_rows_.read(raw_offsets_[position - 1]));
    RawRow raw = reader.get<RawRow>();
    if (raw.form == RawRow::Form::json_text)
        raw.json_text = reinterpret_cast<text*>(reader.get_bytes());
    else if (raw.form == RawRow::Form::tuple)
        raw.tuple.data.t_data = reinterpret_cast<HeapTupleHeader>(reader.get_bytes());
    return raw;
}

const FieldValue* Feed::lists_of(int64 position) {
    int failed_column = no_column;
    ColumnSet no_columns;
    list_reader_->read_fields(raw_row(position), failed_column, &no_columns);
    return sync_.call.relations->lists_of(*list_reader_);
}

void Feed::for_each_within(FunctionRef<void(Row)> visit) {
    sync_.for_each_record(within_, [&](std::span<char> record) {
        Row parts = sync_.make_parts();
        sync_.entry_of(sync_.keys.within, RecordReader(record).get_row(sync_.table), parts);
        visit(parts);
    });
}

void Feed::close() {
    buckets_->close();
    within_.close();
    raw_rows_.close();
}

uint32 bucket_hash(const SyncState& sync, const SearchKeys& search, int key) {
    uint64 hash = sync.functions.hash(search, key);
    return std::max(murmurhash32(static_cast<uint32>(hash ^ hash >> 32)), uint32{1});
}

} // namespace article_upsert
