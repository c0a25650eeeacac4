// These sources read their rows from an argument's value.
#include "input/row_source.h"

#include "pg/json.h"

namespace article_upsert {
namespace {

constexpr size_t rows_per_fetch = 128;

class OneRow final : public RowSource {
public:
    explicit OneRow(const RawRow& row) : row_(row) {}

    void open() override { left_ = 1; }
    std::span<const RawRow> fetch() override { return {&row_, std::exchange(left_, 0)}; }

    TupleDesc row_type() const override {
        return row_.form == RawRow::Form::tuple ? row_.tuple.type : nullptr;
    }

private:
    RawRow row_;
    size_t left_ = 0;
};

class JsonbArray final : public RowSource {
public:
    explicit JsonbArray(JsonbContainer* array) : array_(array) {}

    void open() override {
        JsonbValue start = {};
        iterator_ = JsonbIteratorInit(array_);
        JsonbIteratorNext(&iterator_, &start, true);
        left_ = JsonContainerSize(array_);
        rows_ = make_array<RawRow>(std::min(left_, rows_per_fetch));
    }

    std::span<const RawRow> fetch() override {
        std::span<RawRow> rows = rows_.first(std::min(left_, rows_.size()));
        for (RawRow& row : rows)
            JsonbIteratorNext(&iterator_, &row.json, true);
        left_ -= rows.size();
        return rows;
    }

private:
    JsonbContainer* array_;
    JsonbIterator* iterator_ = nullptr;
    size_t left_ = 0;
    std::span<RawRow> rows_;
};

// The elements of an array of anonymous records can each have another type.
class RecordArray final : public RowSource {
public:
    explicit RecordArray(ArrayType* array) : array_(array) {}

    void open() override {
        iterator_ = array_create_iterator(array_, 0, nullptr);
        rows_ = make_array<RawRow>(rows_per_fetch);
        first_ = read_rows();
    }

    std::span<const RawRow> fetch() override {
        return first_.empty() ? read_rows() : std::exchange(first_, {});
    }

    TupleDesc row_type() const override { return types_.empty() ? nullptr : types_.front(); }

private:
    std::span<const RawRow> read_rows() {
        size_t count = 0;
        NullableDatum element = null_value;
        while (count < rows_.size() && array_iterate(iterator_, &element.value, &element.isnull))
            rows_[count++] = element.isnull ? RawRow::of(JsonbValue{}) : read(element.value);
        return rows_.first(count);
    }

    RawRow read(Datum element) {
        HeapTupleHeader record = DatumGetHeapTupleHeader(element);
        for (TupleDesc type : types_)
            if (type->tdtypeid == HeapTupleHeaderGetTypeId(record) &&
                type->tdtypmod == HeapTupleHeaderGetTypMod(record))
                return RawRow::of(tuple_of_record(record), type);

        RawRow row = in_context(context_, [&] { return raw_record(element); });
        types_.push_back(row.tuple.type);
        return row;
    }

    MemoryContext context_ = CurrentMemoryContext;
    ArrayType* array_;
    ArrayIterator iterator_ = nullptr;
    std::span<RawRow> rows_;
    std::span<const RawRow> first_; // read by open(), to know their type
    Vector<TupleDesc> types_;
};

} // namespace

RowSource* one_row_source(const RawRow& row) {
    return make<OneRow>(row);
}

RowSource* jsonb_array_source(JsonbContainer* array) {
    return make<JsonbArray>(array);
}

RowSource* record_array_source(ArrayType* array) {
    return make<RecordArray>(array);
}

RawRow raw_record(Datum record) {
    HeapTupleHeader header = DatumGetHeapTupleHeader(record);
    return RawRow::of(tuple_of_record(header),
                      lookup_rowtype_tupdesc_copy(HeapTupleHeaderGetTypeId(header),
                                                  HeapTupleHeaderGetTypMod(header)));
}

} // namespace article_upsert
