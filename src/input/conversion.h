#pragma once

#include "input/json_conversion.h"
#include "pg/evaluator.h"

namespace article_upsert {

class RecordConversion;

// Turns values of one type into another as an assignment would, but for what vetting.h corrects.
// Text goes through the target's input function. So does the text of a type with no cast, except
// that JSON is read as JSON, and a record field by field. It lasts for one call, and keeps its
// state in the memory context in which it was made.
class Conversion {
public:
    Conversion(const char* column_name, SqlType source, SqlType target);

    // A NULL must be converted even then, as a domain may refuse it.
    static bool is_needless(SqlType source, SqlType target) {
        return source.type == target.type && (source.typmod == target.typmod || target.typmod < 0);
    }

    // The result may be the value itself.
    NullableDatum operator()(NullableDatum value);

private:
    enum class Method {
        as_it_is,
        cast,
        text,
        json,
        record,
        not_bytes
    };

    NullableDatum read(char* text);

    MemoryContext context_ = CurrentMemoryContext;
    const char* column_name_;
    SqlType target_;
    Method method_ = Method::as_it_is;
    TypeShape from_; // these two are left empty for as_it_is
    TypeShape to_;

    Expr* cast_ = nullptr;
    Evaluator* evaluator_ = nullptr;
    JsonConversion* json_ = nullptr;
    RecordConversion* record_ = nullptr;
    TypeInput* input_ = nullptr; // made on first use
};

} // namespace article_upsert
