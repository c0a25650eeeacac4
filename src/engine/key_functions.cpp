#include "engine/key_functions.h"

namespace article_upsert {

KeyFunctions::KeyFunctions(const Request& request)
    : keys_(request.keys()), parts_(make_array<PartFunctions>(request.choice.part_count)) {
    for (const Key& key : keys_) {
        for (int number = key.first_part; const KeyPart& part : key.parts) {
            PartFunctions& functions = parts_[number++];

            Oid hash = InvalidOid;
            if (op_hashjoinable(part.equality, part.base.type) &&
                get_op_hash_functions(part.equality, &hash, nullptr))
                fmgr_info(hash, &functions.hash);
            else
                hashes_all_parts_ = false;

            functions.order.ssup_cxt = CurrentMemoryContext;
            // Much cheaper than a language's order, and near enough to it for locality.
            functions.order.ssup_collation =
                OidIsValid(part.collation) ? C_COLLATION_OID : InvalidOid;
            PrepareSortSupportFromOrderingOp(
                get_opfamily_member(part.operator_family, part.operand_type, part.operand_type,
                                    BTLessStrategyNumber),
                &functions.order);
        }
    }
}

uint64 KeyFunctions::hash(const Probe& probe, int key) const {
    uint64 hash = key;
    for (int number = keys_[key].first_part; const KeyPart& part : keys_[key].parts) {
        FmgrInfo& function = parts_[number].hash;
        Value value = probe.parts[number++];
        if (!value.isnull && OidIsValid(function.fn_oid))
            hash = hash_combine64(
                hash, DatumGetUInt32(FunctionCall1Coll(&function, part.collation, value.value)));
    }
    return hash;
}

int KeyFunctions::compare(const Probe& a, const Probe& b) const {
    if (a.sought.empty() || b.sought.empty())
        return int{b.sought.empty()} - int{a.sought.empty()};
    int first = a.sought.first();
    if (first != b.sought.first())
        return first - b.sought.first();

    const Key& key = keys_[first];
    for (size_t part = key.first_part; part < key.first_part + key.parts.size(); part++)
        if (int order =
                ApplySortComparator(a.parts[part].value, a.parts[part].isnull, b.parts[part].value,
                                    b.parts[part].isnull, &parts_[part].order))
            return order;
    return 0;
}

} // namespace article_upsert
