#include "related/list_source.h"

namespace article_upsert {
namespace {

constexpr int32 rows_per_fetch = 256;

ArrayType* records_of(const FieldValue& list) {
    return reinterpret_cast<ArrayType*>(DatumGetPointer(list.typed.value.value));
}

} // namespace

int32 length_of_list(const FieldValue& list) {
    if (list.is_missing())
        return 0;
    if (list.form == FieldValue::Form::json)
        return static_cast<int32>(JsonContainerSize(json_array(list.json)));
    return ArrayGetNItems(ARR_NDIM(records_of(list)), ARR_DIMS(records_of(list)));
}

FieldValue read_list(const char* name, const FieldValue& field, bool skip_nulls) {
    if (field.is_missing())
        return field;

    if (field.form == FieldValue::Form::typed && !field.is_null())
        if (Oid element = get_base_element_type(field.typed.type.type);
            OidIsValid(element) && type_is_rowtype(element))
            return FieldValue::of(
                value_of(PointerGetDatum(DatumGetArrayTypeP(field.typed.value.value))),
                field.typed.type);

    JsonbValue list = field.to_json();
    if (list.type == jbvNull && skip_nulls)
        return FieldValue::missing();
    if (list.type == jbvNull)
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("list \"%s\" is null", name),
                errhint("To delete its rows, send []. To keep them, leave the field out or use "
                        "skip_nulls."));
    if (json_array(list) == nullptr)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("list \"%s\" must be an array, not a JSON %s", name, json_type_name(list)),
                errhint("%s", list.type == jbvString ? encoded_twice_hint
                                                     : "Put even a single element in brackets."));
    return FieldValue::of(list);
}

ListSource::ListSource(std::span<const FieldValue> lists)
    : lists_(lists), starts_(make_array<int32>(lists.size() + 1)) {
    for (size_t i = 0; i < lists.size(); i++)
        if (pg_add_s32_overflow(starts_[i], length_of_list(lists[i]), &starts_[i + 1]))
            ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("lists are too long"));
    rows_ = make_array<RawRow>(std::min(starts_.back(), rows_per_fetch));
}

int32 ListSource::list_of(int32 number) const {
    return static_cast<int32>(std::ranges::upper_bound(starts_, number) - starts_.begin()) - 1;
}

std::span<const RawRow> ListSource::fetch() {
    std::span<RawRow> rows = rows_.first(std::min(starts_.back() - next_, rows_per_fetch));
    in_context(context_, [&] {
        for (RawRow& row : rows) {
            while (next_ == starts_[begun_])
                begin_list();
            row = next_element();
            row.number = next_++;
        }
    });
    return rows;
}

void ListSource::begin_list() {
    if (json_ != nullptr)
        pfree(std::exchange(json_, nullptr));
    if (records_ != nullptr)
        array_free_iterator(std::exchange(records_, nullptr));

    const FieldValue& list = lists_[begun_++];
    if (list.form == FieldValue::Form::json) {
        JsonbValue start = {};
        json_ = JsonbIteratorInit(json_array(list.json));
        JsonbIteratorNext(&json_, &start, true);
    } else if (!list.is_missing()) {
        records_ = array_create_iterator(records_of(list), 0, nullptr);
    }
}

RawRow ListSource::next_element() {
    JsonbValue json = {};
    NullableDatum record = null_value;
    if (json_ != nullptr)
        JsonbIteratorNext(&json_, &json, true);
    else
        array_iterate(records_, &record.value, &record.isnull);
    return record.isnull ? RawRow::of(json) : read_record(record.value);
}

RawRow ListSource::read_record(Datum record) {
    HeapTupleHeader header = DatumGetHeapTupleHeader(record);
    for (TupleDesc type : types_)
        if (type->tdtypeid == HeapTupleHeaderGetTypeId(header) &&
            type->tdtypmod == HeapTupleHeaderGetTypMod(header))
            return RawRow::of(tuple_of_record(header), type);
    RawRow row = raw_record(record);
    types_.push_back(row.tuple.type);
    return row;
}

} // namespace article_upsert
