#include "sync/key_sort.h"

namespace article_upsert {
namespace {

constexpr size_t all_megabytes = 24;

// Much cheaper than a language's order, and a deterministic collation finds the same values equal.
Oid cheapest_collation(Oid collation) {
    return OidIsValid(collation) && get_collation_isdeterministic(collation) ? C_COLLATION_OID
                                                                             : collation;
}

} // namespace

KeySort::KeySort(const Key& key, size_t sorts)
    : key_(&key), kilobytes_(static_cast<int>(memory_budget(all_megabytes) / 1024 / sorts)) {}

void KeySort::begin() {
    int width = static_cast<int>(key_->parts.size());
    // The tag comes after the parts.
    std::span<AttributeDefinition> attributes =
        make_array<AttributeDefinition>(width + 1, {nullptr, INT4OID});
    std::span<AttrNumber> numbers = make_array<AttrNumber>(width);
    std::span<Oid> operators = make_array<Oid>(width);
    std::span<Oid> collations = make_array<Oid>(width);
    orders_ = make_array<SortSupportData>(width);

    for (int i = 0; const KeyPart& part : key_->parts) {
        numbers[i] = static_cast<AttrNumber>(i + 1);
        attributes[i].type = part.base.type;
        operators[i] = get_opfamily_member(part.operator_family, part.operand_type,
                                           part.operand_type, BTLessStrategyNumber);
        orders_[i].ssup_cxt = context_;
        orders_[i].ssup_collation = collations[i] = cheapest_collation(part.collation);
        PrepareSortSupportFromOrderingOp(operators[i], &orders_[i]);
        i++;
    }

    TupleDesc type = make_row_type(attributes);
    entry_ = MakeSingleTupleTableSlot(type, &TTSOpsMinimalTuple);
    sort_ = tuplesort_begin_heap(type, width, numbers.data(), operators.data(), collations.data(),
                                 make_array(width, false).data(), kilobytes_, nullptr, {});
}

void KeySort::add(Row parts, int32 tag) {
    if (sort_ == nullptr)
        in_context(context_, [&] { begin(); });

    ExecClearTuple(entry_);
    for (size_t i = 0; i <= orders_.size(); i++) {
        NullableDatum value =
            i < orders_.size() ? parts[key_->first_part + i] : value_of(Int32GetDatum(tag));
        entry_->tts_values[i] = value.value;
        entry_->tts_isnull[i] = value.isnull;
    }
    tuplesort_puttupleslot(sort_, ExecStoreVirtualTuple(entry_));
}

bool KeySort::is_same_entry(TupleTableSlot* a, TupleTableSlot* b) const {
    for (size_t i = 0; i < orders_.size(); i++)
        if (ApplySortComparator(a->tts_values[i], a->tts_isnull[i], b->tts_values[i],
                                b->tts_isnull[i], &orders_[i]) != 0)
            return false;
    return true;
}

void KeySort::for_each_group(FunctionRef<void(Row, std::span<const int32>)> visit) {
    if (sort_ == nullptr)
        return;
    tuplesort_performsort(sort_);

    TupleTableSlot* first =
        MakeSingleTupleTableSlot(entry_->tts_tupleDescriptor, &TTSOpsMinimalTuple);
    Row parts = make_null_row(key_->end_part());
    GrowingArray<int32> tags;
    MemoryContext scratch = make_small_context("article_upsert group");
    auto fetch = [&] {
        CHECK_FOR_INTERRUPTS();
        if (!tuplesort_gettupleslot(sort_, true, false, entry_, nullptr))
            return false;
        slot_getallattrs(entry_);
        return true;
    };

    for (bool has_entry = fetch(); has_entry; MemoryContextReset(scratch)) {
        slot_getallattrs(ExecCopySlot(first, entry_));
        for (size_t i = 0; i < orders_.size(); i++)
            parts[key_->first_part + i] = {first->tts_values[i], first->tts_isnull[i]};

        tags.truncate(0);
        in_context(scratch, [&] {
            do {
                tags.push_back(DatumGetInt32(entry_->tts_values[orders_.size()]));
                has_entry = fetch();
            } while (has_entry && is_same_entry(first, entry_));
            std::sort(tags.begin(), tags.end());
            visit(parts, tags.elements());
        });
    }

    MemoryContextDelete(scratch);
    tags.release();
    ExecDropSingleTupleTableSlot(first);
    ExecDropSingleTupleTableSlot(entry_);
    tuplesort_end(std::exchange(sort_, nullptr));
}

} // namespace article_upsert
