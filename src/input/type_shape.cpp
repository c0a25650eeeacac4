#include "input/type_shape.h"

namespace article_upsert {
namespace {

// An extension's type has no fixed OID.
bool is_hstore(Oid type) {
    HeapTuple tuple = SearchSysCache1(TYPEOID, ObjectIdGetDatum(type));
    if (!HeapTupleIsValid(tuple))
        elog(ERROR, "cache lookup failed for type %u", type);
    bool result =
        namestrcmp(&reinterpret_cast<Form_pg_type>(GETSTRUCT(tuple))->typname, "hstore") == 0;
    ReleaseSysCache(tuple);
    return result;
}

TypeShape::Kind kind_of(Oid type) {
    switch (type) {
    case TEXTOID:
    case VARCHAROID:
    case BOOLOID:
    case UUIDOID:
        return TypeShape::other; // common enough to spare them the lookups below
    case INT2OID:
    case INT4OID:
    case INT8OID:
        return TypeShape::integer;
    case NUMERICOID:
    case FLOAT4OID:
    case FLOAT8OID:
        return TypeShape::fractional;
    case MONEYOID:
        return TypeShape::money;
    case DATEOID:
    case TIMESTAMPOID:
    case TIMESTAMPTZOID:
        return TypeShape::date;
    case TIMEOID:
    case TIMETZOID:
        return TypeShape::time;
    case INTERVALOID:
        return TypeShape::interval;
    case BYTEAOID:
        return TypeShape::bytes;
    case JSONOID:
    case JSONBOID:
        return TypeShape::json;
    case TSVECTOROID:
    case TSQUERYOID:
        return TypeShape::text_search;
    default:
        break;
    }

    switch (get_typtype(type)) {
    case TYPTYPE_COMPOSITE:
        return TypeShape::composite;
    case TYPTYPE_MULTIRANGE:
        return kind_of(get_multirange_range(type));
    case TYPTYPE_RANGE:
        return kind_of(getBaseType(get_range_subtype(type))) == TypeShape::date
                   ? TypeShape::date_range
                   : TypeShape::other;
    case TYPTYPE_BASE:
        return type_is_array(type) ? TypeShape::array
               : is_hstore(type)   ? TypeShape::hstore
                                   : TypeShape::other;
    default:
        return TypeShape::other;
    }
}

std::span<TypeShape> fields_of(Oid composite) {
    TupleDesc row_type = lookup_rowtype_tupdesc_copy(composite, -1);
    Vector<TypeShape> fields;
    for (int i = 0; i < row_type->natts; i++) {
        Form_pg_attribute attribute = TupleDescAttr(row_type, i);
        if (attribute->attisdropped)
            continue;
        fields.push_back(TypeShape::of(attribute->atttypid, attribute->atttypmod));
        fields.back().field_name = NameStr(attribute->attname);
    }
    return elements(fields);
}

} // namespace

TypeShape TypeShape::of(Oid type, int32 typmod) {
    check_stack_depth();
    CHECK_FOR_INTERRUPTS();

    TypeShape shape;
    // No built-in type is a domain, and the lookup would show in the cost of a single call.
    shape.type = type < FirstGenbkiObjectId ? type : getBaseTypeAndTypmod(type, &typmod);
    shape.typmod = typmod;
    shape.kind = kind_of(shape.type);
    if (shape.kind == array)
        shape.parts = make_array(1, of(get_element_type(shape.type), typmod));
    else if (shape.kind == composite)
        shape.parts = fields_of(shape.type);
    else
        shape.needs_vetting = shape.kind != other && shape.kind != fractional && shape.kind != json;

    shape.has_dates = shape.kind == date || shape.kind == date_range || shape.kind == time;
    for (const TypeShape& part : shape.parts) {
        shape.has_dates |= part.has_dates;
        shape.needs_vetting |= part.needs_vetting;
    }
    return shape;
}

} // namespace article_upsert
