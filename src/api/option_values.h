// These say, for each type of option, how it is read from JSON or from an argument of its own,
// and how it goes into a request's signature.
#pragma once

#include "rules/options.h"

namespace article_upsert {

// JSON null is refused like any other wrong type: a condition or scope that a program failed to
// fill in must not be taken for none.
void read_value(bool& result, const char* option, const JsonbValue& value);
void read_value(RowLimit& result, const char* option, const JsonbValue& value);
void read_value(DeleteLimit& result, const char* option, const JsonbValue& value);
void read_value(DeleteOption& result, const char* option, const JsonbValue& value);
void read_value(ScopeOption& result, const char* option, const JsonbValue& value);
void read_value(WithinOption& result, const char* option, const JsonbValue& value);
void read_value(const char*& result, const char* option, const JsonbValue& value);
void read_value(Names& result, const char* option, const JsonbValue& value);
void read_value(JsonbContainer*& result, const char* option, const JsonbValue& value);
void read_value(Vector<RuleChoice>& result, const char* option, const JsonbValue& value);
void read_value(Vector<LookupOption>& result, const char* option, const JsonbValue& value);
void read_value(Vector<ChildrenOption>& result, const char* option, const JsonbValue& value);

// Returns the position of the value among the names.
size_t read_choice(Names names, const char* option, const JsonbValue& value);

template <typename Enum>
requires std::is_enum_v<Enum>
void read_value(Enum& result, const char* option, const JsonbValue& value) {
    result = static_cast<Enum>(read_choice(value_names(Enum{}), option, value));
}

// "expected" completes "must be".
[[noreturn]] void report_wrong_value(const char* option, const char* expected,
                                     const JsonbValue& value);

// A name from JSON can be of any length. This cuts it to what a message should show.
const char* clipped_name(std::string_view name);

struct Argument {
    FunctionCallInfo fcinfo;
    int position;
    const char* name;
};

void read_value(bool& result, const Argument& argument);
void read_value(RowLimit& result, const Argument& argument);
void read_value(Names& result, const Argument& argument);
// The argument lists the columns that get the rule of its name.
void read_value(Vector<RuleChoice>& result, const Argument& argument);

template <typename Scalar>
requires std::is_enum_v<Scalar> || std::is_same_v<Scalar, bool>
void sign(Scalar value, StringInfo bytes) {
    appendStringInfoCharMacro(bytes, static_cast<char>(value));
}

void sign(const char* name, StringInfo bytes);
void sign(Names names, StringInfo bytes);
void sign(const ScopeOption& scope, StringInfo bytes);
void sign(const WithinOption& within, StringInfo bytes);
void sign(const Vector<RuleChoice>& choices, StringInfo bytes);

} // namespace article_upsert
