#include "rules/lists.h"

#include "pg/json.h"

namespace article_upsert {
namespace {

void add_elements(ListType type, Datum list, Vector<NullableDatum>& elements) {
    if (type.type == JSONBOID) {
        for_each_element(&DatumGetJsonbP(list)->root, [&](JsonbValue& element) {
            elements.push_back(value_of(JsonbPGetDatum(JsonbValueToJsonb(&element))));
        });
        return;
    }
    ArrayIterator iterator = array_create_iterator(DatumGetArrayTypeP(list), 0, nullptr);
    for (NullableDatum element = null_value;
         array_iterate(iterator, &element.value, &element.isnull);)
        elements.push_back(element);
}

Datum make_list(ListType type, std::span<const NullableDatum> elements) {
    if (type.type == JSONBOID) {
        JsonBuilder list;
        list.begin_array();
        for (NullableDatum element : elements)
            list.element(json_value(DatumGetJsonbP(element.value)));
        list.end_array();
        return list.finish();
    }
    ArrayBuildState* list =
        initArrayResult(get_element_type(type.type), CurrentMemoryContext, false);
    for (NullableDatum element : elements)
        accumArrayResult(list, element.value, element.isnull, list->element_type,
                         CurrentMemoryContext);
    return makeArrayResult(list, CurrentMemoryContext);
}

// Sorting finds the repeats, as not every type has a hash function.
class RepeatFinder {
public:
    RepeatFinder(ListType type, std::span<const NullableDatum> elements)
        : elements_(elements), collation_(type.collation) {
        fmgr_info(type.element_order, &order_);
    }

    // Returns, for each element, whether an equal one comes before it.
    std::span<bool> find() {
        std::span<int> sorted = make_array<int>(elements_.size());
        std::iota(sorted.begin(), sorted.end(), 0);
        qsort_arg(sorted.data(), sorted.size(), sizeof(int), by_value_and_position, this);

        std::span<bool> repeats = make_array<bool>(elements_.size());
        for (size_t i = 1; i < sorted.size(); i++)
            repeats[sorted[i]] = compare(sorted[i - 1], sorted[i]) == 0;
        return repeats;
    }

private:
    int compare(int a, int b) {
        CHECK_FOR_INTERRUPTS();
        if (elements_[a].isnull || elements_[b].isnull)
            return int{elements_[a].isnull} - int{elements_[b].isnull};
        // The comparison of jsonb leaves garbage, more than the list itself in all.
        int32 order = in_context(scratch_, [&] {
            return DatumGetInt32(
                FunctionCall2Coll(&order_, collation_, elements_[a].value, elements_[b].value));
        });
        MemoryContextReset(scratch_);
        return order;
    }

    static int by_value_and_position(const void* a, const void* b, void* self) {
        int first = *static_cast<const int*>(a);
        int second = *static_cast<const int*>(b);
        int order = static_cast<RepeatFinder*>(self)->compare(first, second);
        return order != 0 ? order : first - second;
    }

    std::span<const NullableDatum> elements_;
    Oid collation_;
    FmgrInfo order_ = {};
    MemoryContext scratch_ = make_small_context("article_upsert comparison");
};

// Returns the elements of the input that unite_lists adds, as a list.
Datum new_elements(ListType type, NullableDatum stored, Datum input) {
    Vector<NullableDatum> all;
    if (!is_absent(type, stored))
        add_elements(type, stored.value, all);
    size_t first_of_input = all.size();
    add_elements(type, input, all);

    std::span<bool> repeats = RepeatFinder(type, elements(all)).find();
    Vector<NullableDatum> added;
    for (size_t i = first_of_input; i < all.size(); i++)
        if (!repeats[i])
            added.push_back(all[i]);
    return make_list(type, elements(added));
}

} // namespace

bool is_list_type(Oid type) {
    Oid element = get_element_type(type);
    return type == JSONBOID || (OidIsValid(element) && get_array_type(element) == type);
}

Oid element_order(Oid type) {
    Oid element = type == JSONBOID ? type : get_element_type(type);
    return lookup_type_cache(element, TYPECACHE_CMP_PROC)->cmp_proc;
}

const char* what_list_is_instead(ListType type, NullableDatum list) {
    if (list.isnull)
        return nullptr;
    if (type.type != JSONBOID)
        return ARR_NDIM(DatumGetArrayTypeP(list.value)) > 1 ? "a multidimensional array" : nullptr;
    JsonbValue value = json_value(DatumGetJsonbP(list.value));
    return json_array(value) != nullptr || value.type == jbvNull
               ? nullptr
               : psprintf("a JSON %s", json_type_name(value));
}

bool is_absent(ListType type, NullableDatum list) {
    return list.isnull ||
           (type.type == JSONBOID && json_value(DatumGetJsonbP(list.value)).type == jbvNull);
}

NullableDatum append_lists(ListType type, NullableDatum stored, NullableDatum input) {
    if (is_absent(type, input))
        return stored;
    if (is_absent(type, stored))
        return input;
    return value_of(DirectFunctionCall2(type.type == JSONBOID ? jsonb_concat : array_cat,
                                        stored.value, input.value));
}

NullableDatum unite_lists(ListType type, NullableDatum stored, NullableDatum input) {
    if (is_absent(type, input))
        return stored;

    // A batch keeps what its rules allocate, and the elements are many small pieces.
    MemoryContext scratch = make_small_context("article_upsert union");
    Datum added = in_context(scratch, [&] { return new_elements(type, stored, input.value); });
    NullableDatum united = append_lists(type, stored, value_of(datumCopy(added, false, -1)));
    MemoryContextDelete(scratch);
    return united;
}

} // namespace article_upsert
