#include "input/record_conversion.h"

namespace article_upsert {
namespace {

std::span<int> live_attributes(TupleDesc type) {
    Vector<int> live;
    for (int i = 0; i < type->natts; i++)
        if (!TupleDescAttr(type, i)->attisdropped)
            live.push_back(i);
    return elements(live);
}

} // namespace

RecordConversion::RecordConversion(const char* column_name, SqlType target)
    : column_name_(column_name), base_type_(getBaseType(target.type)),
      to_domain_(column_name, {base_type_, -1}, target) {
    if (Oid element = get_element_type(base_type_); OidIsValid(element))
        element_ = make<RecordConversion>(column_name, SqlType{element, -1});
    else
        row_type_ = lookup_rowtype_tupdesc_copy(base_type_, -1);
}

bool RecordConversion::applies(const TypeShape& source, const TypeShape& target) {
    if (target.kind != TypeShape::array)
        return target.kind == TypeShape::composite && type_is_rowtype(source.type);
    Oid element = get_element_type(source.type);
    return target.element().kind == TypeShape::composite && OidIsValid(element) &&
           type_is_rowtype(element);
}

NullableDatum RecordConversion::operator()(Datum value) {
    check_stack_depth();
    return to_domain_(value_of(element_ != nullptr
                                   ? convert_elements(DatumGetArrayTypeP(value))
                                   : convert_fields(DatumGetHeapTupleHeader(value))));
}

Datum RecordConversion::convert_elements(ArrayType* array) {
    Oid type = get_element_type(base_type_);
    ArrayBuildState* result = initArrayResult(type, CurrentMemoryContext, false);
    ArrayIterator iterator = array_create_iterator(array, 0, nullptr);
    for (NullableDatum record = null_value;
         array_iterate(iterator, &record.value, &record.isnull);) {
        CHECK_FOR_INTERRUPTS();
        NullableDatum value =
            record.isnull ? element_->to_domain_(record) : (*element_)(record.value);
        accumArrayResult(result, value.value, value.isnull, type, CurrentMemoryContext);
    }
    return makeMdArrayResult(result, ARR_NDIM(array), ARR_DIMS(array), ARR_LBOUND(array),
                             CurrentMemoryContext, false);
}

Datum RecordConversion::convert_fields(HeapTupleHeader record) {
    const Layout& layout = layout_of(record);
    Row given = deform_tuple(layout.type, tuple_of_record(record));
    Row fields = make_null_row(row_type_->natts);
    for (size_t i = 0; i < fields.size(); i++)
        if (Conversion* convert = layout.conversions[i])
            fields[i] =
                (*convert)(layout.sources[i] != no_column ? given[layout.sources[i]] : null_value);
    return make_record(row_type_, fields);
}

const RecordConversion::Layout& RecordConversion::layout_of(HeapTupleHeader record) {
    Oid type = HeapTupleHeaderGetTypeId(record);
    int32 typmod = HeapTupleHeaderGetTypMod(record);
    for (const Layout& layout : layouts_)
        if (layout.type->tdtypeid == type && layout.type->tdtypmod == typmod)
            return layout;

    // A record that does not fit fails for every input, and must not fill the call's memory.
    pair_fields(lookup_rowtype_tupdesc_copy(type, typmod));
    return layouts_.emplace_back(in_context(
        context_, [&] { return make_layout(lookup_rowtype_tupdesc_copy(type, typmod)); }));
}

RecordConversion::Layout RecordConversion::make_layout(TupleDesc source) const {
    Layout layout = {source, pair_fields(source), make_array<Conversion*>(row_type_->natts)};
    for (int i : live_attributes(row_type_)) {
        Form_pg_attribute to = TupleDescAttr(row_type_, i);
        Form_pg_attribute from =
            layout.sources[i] != no_column ? TupleDescAttr(source, layout.sources[i]) : to;
        layout.conversions[i] =
            make<Conversion>(column_name_, SqlType{from->atttypid, from->atttypmod},
                             SqlType{to->atttypid, to->atttypmod});
    }
    return layout;
}

// Positions count only where no name speaks against them, as in ROW('Main Street', 'Springfield').
std::span<int> RecordConversion::pair_fields(TupleDesc source) const {
    std::span<int> given = live_attributes(source);
    std::span<int> wanted = live_attributes(row_type_);
    std::span<int> sources = make_array(row_type_->natts, no_column);
    bool positions_agree = given.size() == wanted.size();
    const char* stray = nullptr;

    for (size_t position = 0; position < given.size(); position++) {
        const char* name = NameStr(TupleDescAttr(source, given[position])->attname);
        int target = SPI_fnumber(row_type_, name) - 1;
        if (target >= 0 && sources[target] == no_column)
            sources[target] = given[position];
        else if (stray == nullptr)
            stray = name;
        positions_agree = positions_agree && (target < 0 || target == wanted[position]);
    }

    if (positions_agree)
        for (size_t position = 0; position < given.size(); position++)
            sources[wanted[position]] = given[position];
    else if (stray != nullptr)
        ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
                errmsg("column \"%s\" cannot take a record with field \"%s\" as %s", column_name_,
                       stray, format_type_be(base_type_)),
                errhint("Give the record's fields the names of the type's attributes, each once."));
    return sources;
}

} // namespace article_upsert
