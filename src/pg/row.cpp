#include "pg/row.h"

namespace article_upsert {

TupleDesc make_row_type(std::span<const AttributeDefinition> attributes) {
    TupleDesc type = CreateTemplateTupleDesc(static_cast<int>(attributes.size()));
    for (AttrNumber number = 1; const AttributeDefinition& attribute : attributes)
        TupleDescInitEntry(type, number++, attribute.name, attribute.type, attribute.typmod, 0);
    return type;
}

char* to_cstring(Datum value, Oid type) {
    // Finding the output function would take longer than converting most staged values does.
    if (type == TEXTOID || type == VARCHAROID)
        return TextDatumGetCString(value);
    Oid output = InvalidOid;
    bool is_varlena = false;
    getTypeOutputInfo(type, &output, &is_varlena);
    return OidOutputFunctionCall(output, value);
}

HeapTuple form_tuple(TupleDesc type, std::span<const NullableDatum> values) {
    Assert(values.size() <= MaxTupleAttributeNumber);
    std::array<Datum, MaxTupleAttributeNumber> datums;
    std::array<bool, MaxTupleAttributeNumber> nulls;
    for (size_t i = 0; i < values.size(); i++) {
        datums[i] = values[i].value;
        nulls[i] = values[i].isnull;
    }
    return heap_form_tuple(type, datums.data(), nulls.data());
}

Row deform_tuple(TupleDesc type, HeapTupleData tuple) {
    std::array<Datum, MaxTupleAttributeNumber> datums;
    std::array<bool, MaxTupleAttributeNumber> nulls;
    heap_deform_tuple(&tuple, type, datums.data(), nulls.data());

    Row row(ContextAllocator<NullableDatum>().allocate(type->natts), type->natts);
    for (size_t i = 0; i < row.size(); i++)
        row[i] = {datums[i], nulls[i]};
    return row;
}

} // namespace article_upsert
