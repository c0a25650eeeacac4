#pragma once

#include "catalog/table.h"
#include "pg/evaluator.h"

namespace article_upsert {

// Turns values of one type into another, as an assignment would. Text goes through the target's
// input function, and so does the text of a type with no cast. It lasts for one call.
class Conversion {
public:
    Conversion(const char* column_name, SqlType source, SqlType target);

    // The result may be the value itself.
    Value operator()(Value value);

private:
    const char* column_name_;
    Oid source_;
    int32 target_typmod_;
    FmgrInfo* input_ = nullptr;
    Oid input_parameter_ = InvalidOid;
    Expr* cast_ = nullptr;
    Evaluator* evaluator_ = nullptr;
};

} // namespace article_upsert
