// Converts the value of a referenced column for a column that refers to it.
#pragma once

#include "input/conversion.h"

namespace article_upsert {

class ReferenceConversion {
public:
    ReferenceConversion(const Column& referenced, const Column& referring)
        : storage_(referring.storage), collation_(referenced.collation) {
        if (referenced.type == referring.type && referenced.typmod == referring.typmod)
            return;
        const char* name = pstrdup(referring.name.data());
        SqlType type = {referring.type, referring.typmod};
        forth_ = make<Conversion>(name, SqlType{referenced.type, referenced.typmod}, type);
        back_ = make<Conversion>(name, type, SqlType{referenced.base.type, -1});
        equality_ = get_opcode(lookup_type_cache(referenced.base.type, TYPECACHE_EQ_OPR)->eq_opr);
    }

    bool can_fail() const { return forth_ != nullptr; }

    // Returns a copy, or NULL if the column would cut or round the value, which could then stand
    // for another row. A value that the column refuses is an error.
    NullableDatum operator()(NullableDatum value) const {
        if (forth_ == nullptr || value.isnull)
            return storage_.copy(value);
        NullableDatum converted = (*forth_)(value);
        NullableDatum restored = (*back_)(converted);
        bool is_exact =
            !restored.isnull &&
            DatumGetBool(OidFunctionCall2Coll(equality_, collation_, restored.value, value.value));
        return is_exact ? storage_.copy(converted) : null_value;
    }

private:
    Storage storage_;
    Oid collation_;
    Conversion* forth_ = nullptr; // these two are NULL if the columns have the same type
    Conversion* back_ = nullptr;
    Oid equality_ = InvalidOid;
};

} // namespace article_upsert
