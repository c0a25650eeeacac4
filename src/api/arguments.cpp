#include "api/arguments.h"

#include "catalog/named_keys.h"

namespace article_upsert {
namespace {

struct NameList {
    Argument number;
    const char* name;
};

constexpr NameList keys = {keys_argument, "keys"};
constexpr NameList insert_only = {insert_only_argument, "insert_only"};
constexpr NameList set_once = {set_once_argument, "set_once"};
constexpr NameList merge = {merge_argument, "merge"};
constexpr NameList merge_shallow = {merge_shallow_argument, "merge_shallow"};
constexpr NameList touch = {touch_argument, "touch"};
constexpr NameList return_columns = {return_columns_argument, "return_columns"};

ArrayType* array_of(FunctionCallInfo fcinfo, NameList list) {
    return DatumGetArrayTypeP(required_argument(fcinfo, list.number, list.name));
}

Names names_in(FunctionCallInfo fcinfo, NameList list) {
    ArrayType* array = array_of(fcinfo, list);
    if (ARR_NDIM(array) > 1)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("%s must be a one-dimensional array", list.name),
                list.number == keys_argument
                    ? errhint("Write a composite key as one quoted entry: '{\"a,b\"}'.")
                    : 0);
    if (array_contains_nulls(array))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg("%s must not contain nulls", list.name));

    Datum* texts = nullptr;
    int count = 0;
    deconstruct_array(array, TEXTOID, -1, false, TYPALIGN_INT, &texts, nullptr, &count);
    std::span<const char*> names = make_array<const char*>(count);
    for (int i = 0; i < count; i++)
        names[i] = TextDatumGetCString(texts[i]);
    return names;
}

} // namespace

Datum required_argument(FunctionCallInfo fcinfo, int number, const char* name, const char* hint) {
    if (PG_ARGISNULL(number))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg("argument \"%s\" must not be null", name),
                hint != nullptr ? errhint("%s", hint) : 0);
    return PG_GETARG_DATUM(number);
}

const char* optional_text_argument(FunctionCallInfo fcinfo, int number) {
    return PG_ARGISNULL(number) ? nullptr : TextDatumGetCString(PG_GETARG_DATUM(number));
}

std::string_view request_signature(FunctionCallInfo fcinfo) {
    StringInfo bytes = makeStringInfo();
    // Each array starts with its length.
    for (NameList list :
         {keys, insert_only, set_once, merge, merge_shallow, touch, return_columns}) {
        ArrayType* array = array_of(fcinfo, list);
        appendBinaryStringInfo(bytes, reinterpret_cast<char*>(array),
                               static_cast<int>(VARSIZE(array)));
    }
    if (const char* version = optional_text_argument(fcinfo, version_argument))
        appendBinaryStringInfo(bytes, version, static_cast<int>(strlen(version)) + 1);
    return {bytes->data, static_cast<size_t>(bytes->len)};
}

const Request* resolve_arguments(FunctionCallInfo fcinfo, const Table& table) {
    KeyChoice choice = choose_named_keys(table, names_in(fcinfo, keys));
    return resolve_request(table, std::move(choice),
                           {
                               .insert_only = names_in(fcinfo, insert_only),
                               .set_once = names_in(fcinfo, set_once),
                               .merge = names_in(fcinfo, merge),
                               .merge_shallow = names_in(fcinfo, merge_shallow),
                               .touch = names_in(fcinfo, touch),
                               .version = optional_text_argument(fcinfo, version_argument),
                               .return_columns = names_in(fcinfo, return_columns),
                           });
}

} // namespace article_upsert
