#include "pg/row.h"

namespace article_upsert {

char* to_cstring(Datum value, Oid type) {
    Oid output = InvalidOid;
    bool is_varlena = false;
    getTypeOutputInfo(type, &output, &is_varlena);
    return OidOutputFunctionCall(output, value);
}

HeapTuple form_tuple(TupleDesc type, std::span<const Value> values) {
    std::span<Datum> datums = make_array<Datum>(values.size());
    std::span<bool> nulls = make_array<bool>(values.size());
    for (size_t i = 0; i < values.size(); i++) {
        datums[i] = values[i].value;
        nulls[i] = values[i].isnull;
    }
    return heap_form_tuple(type, datums.data(), nulls.data());
}

} // namespace article_upsert
