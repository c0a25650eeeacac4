#include "api/typed_arguments.h"

#include "api/arguments.h"
#include "api/options.h"
#include "api/target_types.h"
#include "pg/json.h"

namespace article_upsert {
namespace {

Data from_jsonb(const JsonbValue& value) {
    if (JsonbContainer* array = json_array(value))
        return {.batch = jsonb_array_source(array)};
    if (json_object(value) == nullptr)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("data must be a JSON object or array, not a JSON %s", json_type_name(value)),
                errhint("%s", value.type == jbvString
                                  ? encoded_twice_hint
                                  : "Send an object for one row, or an array of objects."));
    return {.row = RawRow::of(value)};
}

Data from_json_text(text* json, bool is_validated) {
    std::string_view start(VARDATA_ANY(json), VARSIZE_ANY_EXHDR(json));
    start.remove_prefix(std::min(start.find_first_not_of(" \t\r\n"), start.size()));
    if (start.starts_with('['))
        return {.batch = json_array_source(json)};
    if (start.starts_with("{\"{"))
        ereport(ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
                errmsg("data is a PostgreSQL array of JSON texts, not JSON"),
                errhint("From JavaScript, bind JSON.stringify(rows) and not the array itself."));
    if (start.starts_with('{'))
        return {.row = RawRow::of(json)};

    // A string that holds a document was encoded twice. Any other is more likely a quoted name.
    if (!is_validated && !start.starts_with("\"{") && !start.starts_with("\"["))
        ereport(
            ERROR, errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
            errmsg("data is not a JSON object or array"),
            errhint("To read the rows of a table or view, cast its name: 'staging'::regclass."));
    return from_jsonb(RawRow::of(json).to_jsonb());
}

[[noreturn]] void report_wrong_target(Oid type, char kind) {
    const char* relation = kind == RELKIND_VIEW            ? "view"
                           : kind == RELKIND_MATVIEW       ? "materialized view"
                           : kind == RELKIND_FOREIGN_TABLE ? "foreign table"
                                                           : nullptr;
    if (relation != nullptr)
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                errmsg("target %s is a %s", format_type_be(type), relation),
                errhint("Name the plain or partitioned table that holds its rows."));
    ereport(
        ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
        errmsg("target is of type %s, which is not the row type of a table", format_type_be(type)),
        errhint("Pass a value of the row type of a plain or partitioned table, such as "
                "NULL::users."));
}

} // namespace

Oid target_table(FunctionCallInfo fcinfo) {
    Oid type = get_fn_expr_argtype(fcinfo->flinfo, target_argument);
    Oid table = get_typ_typrelid(type);
    char kind = OidIsValid(table) ? get_rel_relkind(table) : '\0';
    if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE)
        report_wrong_target(type, kind);
    watch_target_type(type, fcinfo->flinfo->fn_oid);
    return table;
}

Data read_data(FunctionCallInfo fcinfo, const Options& options) {
    Oid declared = get_fn_expr_argtype(fcinfo->flinfo, input_argument);
    Oid type = getBaseType(declared);
    if (!options.order_by.empty() && type != REGCLASSOID)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("option \"order_by\" needs a table or view as data"),
                errhint("The rows of an array are taken in the array's order."));

    auto value = [&] {
        return required_argument(fcinfo, input_argument, "data",
                                 "An aggregate over no rows gives null. Use coalesce(jsonb_agg(...)"
                                 ", '[]'), or ARRAY(SELECT ...).");
    };
    switch (type) {
    case JSONBOID:
        return from_jsonb(json_value(DatumGetJsonbP(value())));
    case JSONOID:
    case TEXTOID:
    case VARCHAROID:
        return from_json_text(DatumGetTextPP(value()), type == JSONOID);
    case UNKNOWNOID:
        return from_json_text(cstring_to_text(DatumGetCString(value())), false);
    case REGCLASSOID:
        return {.batch = relation_source(DatumGetObjectId(value()), options.order_by)};
    default:
        break;
    }
    if (type_is_rowtype(type))
        return {.row = raw_record(value())};
    if (Oid element = get_element_type(type); OidIsValid(element) && type_is_rowtype(element))
        return {.batch = record_array_source(DatumGetArrayTypeP(value()))};

    ereport(
        ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
        errmsg("data cannot be of type %s", format_type_be(declared)),
        errhint("Pass JSON (as json, jsonb, text or varchar), a record, an array of records, or "
                "a table or view as regclass."));
}

} // namespace article_upsert
