#include "rules/column_filter.h"

namespace article_upsert {

void ColumnFilter::require(const Table& table, int column, std::span<const NullableDatum> values) {
    const Column& described = table.columns[column];
    FmgrInfo* equality = nullptr;
    if (Oid equals = lookup_type_cache(described.base.type, TYPECACHE_EQ_OPR)->eq_opr) {
        equality = make<FmgrInfo>();
        fmgr_info(get_opcode(equals), equality);
    }
    requirements_.push_back({column, &described, equality, values});
    columns_.add(column);
}

void ColumnFilter::exclude(const ColumnFilter* other) {
    Assert(excluded_ == nullptr);
    excluded_ = other;
    columns_ |= other->columns_;
}

bool ColumnFilter::Requirement::is_equal(NullableDatum a, NullableDatum b) const {
    if (a.isnull || b.isnull || equality == nullptr)
        return described->storage.same_image(a, b);
    return DatumGetBool(FunctionCall2Coll(equality, described->collation, a.value, b.value));
}

bool ColumnFilter::passes(Row row) const {
    for (const Requirement& required : requirements_) {
        CHECK_FOR_INTERRUPTS();
        if (std::none_of(required.values.begin(), required.values.end(), [&](NullableDatum value) {
                return required.is_equal(row[required.column], value);
            }))
            return false;
    }
    return excluded_ == nullptr || !excluded_->passes(row);
}

} // namespace article_upsert
