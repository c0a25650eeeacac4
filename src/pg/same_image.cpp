// Equal arrays and composites can differ in their bytes: an array keeps its null bitmap after it
// has lost its last NULL, and a composite lacks the attributes that its type has gained since.
#include "pg/row.h"

namespace article_upsert {
namespace {

bool same_array(ArrayType* a, ArrayType* b) {
    if (VARSIZE(a) == VARSIZE(b) && memcmp(a, b, VARSIZE(a)) == 0)
        return true;

    int dimensions = ARR_NDIM(a);
    if (dimensions != ARR_NDIM(b) ||
        !std::equal(ARR_DIMS(a), ARR_DIMS(a) + dimensions, ARR_DIMS(b)) ||
        !std::equal(ARR_LBOUND(a), ARR_LBOUND(a) + dimensions, ARR_LBOUND(b)))
        return false;

    Storage storage = Storage::of(ARR_ELEMTYPE(a));
    ArrayIterator in_a = array_create_iterator(a, 0, nullptr);
    ArrayIterator in_b = array_create_iterator(b, 0, nullptr);
    NullableDatum from_a = null_value;
    NullableDatum from_b = null_value;
    while (array_iterate(in_a, &from_a.value, &from_a.isnull) &&
           array_iterate(in_b, &from_b.value, &from_b.isnull)) {
        CHECK_FOR_INTERRUPTS();
        if (!storage.same_image(from_a, from_b))
            return false;
    }
    return true;
}

bool same_composite(HeapTupleHeader a, HeapTupleHeader b) {
    TupleDesc type =
        lookup_rowtype_tupdesc(HeapTupleHeaderGetTypeId(a), HeapTupleHeaderGetTypMod(a));
    Row in_a = deform_tuple(type, tuple_of_record(a));
    Row in_b = deform_tuple(type, tuple_of_record(b));

    bool is_same = true;
    for (int i = 0; is_same && i < type->natts; i++)
        if (Form_pg_attribute attribute = TupleDescAttr(type, i); !attribute->attisdropped)
            is_same = Storage::of(attribute->atttypid).same_image(in_a[i], in_b[i]);
    ReleaseTupleDesc(type);
    return is_same;
}

bool is_inline(Datum value) {
    return !VARATT_IS_EXTERNAL(DatumGetPointer(value)) &&
           !VARATT_IS_COMPRESSED(DatumGetPointer(value));
}

std::string_view bytes_of(Datum value) {
    return {VARDATA_ANY(DatumGetPointer(value)), VARSIZE_ANY_EXHDR(DatumGetPointer(value))};
}

bool same_toast_pointer(Datum a, Datum b) {
    return VARATT_IS_EXTERNAL_ONDISK(DatumGetPointer(a)) &&
           VARATT_IS_EXTERNAL_ONDISK(DatumGetPointer(b)) &&
           memcmp(DatumGetPointer(a), DatumGetPointer(b), TOAST_POINTER_SIZE) == 0;
}

} // namespace

Storage Storage::of(Oid type) {
    Storage storage = {};
    get_typlenbyval(type, &storage.length, &storage.by_value);
    if (storage.length == -1)
        storage.container = type_is_array_domain(type)                   ? Container::array
                            : type != RECORDOID && type_is_rowtype(type) ? Container::composite
                                                                         : Container::none;
    return storage;
}

bool Storage::same_bytes(Datum a, Datum b) const {
    if (length == -1 && container == Container::none && is_inline(a) && is_inline(b))
        return bytes_of(a) == bytes_of(b);
    if (length == -1 && same_toast_pointer(a, b))
        return true;
    if (container == Container::none)
        return datum_image_eq(a, b, by_value, length);

    check_stack_depth();
    // A batch would otherwise keep every value that was detoasted here.
    MemoryContext scratch = make_small_context("article_upsert comparison");
    bool is_same = in_context(scratch, [&] {
        return container == Container::array
                   ? same_array(DatumGetArrayTypeP(a), DatumGetArrayTypeP(b))
                   : same_composite(DatumGetHeapTupleHeader(a), DatumGetHeapTupleHeader(b));
    });
    MemoryContextDelete(scratch);
    return is_same;
}

} // namespace article_upsert
