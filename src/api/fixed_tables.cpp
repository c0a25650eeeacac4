// This file has the functions upsert_article_either_key and merge_config_key.
#include "api/arguments.h"
#include "call/target.h"
#include "catalog/implied_keys.h"
#include "catalog/names.h"
#include "input/conversion.h"
#include "pg/json.h"
#include "row/single_row.h"

namespace article_upsert {
namespace {

struct FixedTable {
    const char* name;
    const char* expectation; // a hint

    Relation open() const {
        Relation relation = open_target(name);
        if (relation == nullptr)
            ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
                    errmsg("relation \"%s\" does not exist", name), errhint("%s", expectation));
        return relation;
    }

    int column(const Table& table, const char* column_name) const {
        int column = find_column(table, column_name);
        if (column == no_column)
            ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
                    errmsg("column \"%s\" of table \"%s\" does not exist", column_name, name),
                    errhint("%s", expectation));
        return column;
    }

    ColumnSet columns(const Table& table, Names names) const {
        ColumnSet set;
        for (const char* column_name : names)
            set.add(column(table, column_name));
        return set;
    }
};

constexpr FixedTable articles = {
    "articles",
    "upsert_article_either_key needs a table articles (id, external_key, slug, title) on the "
    "search_path. For other tables, use upsert_row.",
};
constexpr FixedTable school_configs = {
    "school_configs",
    "merge_config_key needs a table school_configs (scope, kind, value) on the search_path. For "
    "other tables, use upsert_row with merge_shallow.",
};

constexpr std::array article_fields = {"external_key", "slug", "title"};
constexpr std::array article_results = {"id", "external_key", "slug", "title"};
constexpr std::array<Oid, 5> article_result_types = {INT8OID, TEXTOID, TEXTOID, TEXTOID, TEXTOID};
constexpr std::array config_key = {"scope", "kind"};
constexpr std::array config_document = {"value"};

const Request* resolve_articles(const Table& table) {
    ColumnSet supplied = articles.columns(table, article_fields);
    Oid id_type = table.columns[articles.column(table, "id")].base.type;
    if (id_type != INT2OID && id_type != INT4OID && id_type != INT8OID)
        ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
                errmsg("column \"id\" of table \"articles\" must be of an integer type, not %s",
                       format_type_be(id_type)),
                errhint("upsert_row takes an id of any type."));

    ColumnSet external_key = ColumnSet::of(articles.column(table, "external_key"));
    ColumnSet slug = ColumnSet::of(articles.column(table, "slug"));
    return resolve_request(table, choose_implied_keys(table, {external_key, slug}, supplied),
                           {.returning = article_results});
}

const Request* resolve_school_configs(const Table& table) {
    ColumnSet key = school_configs.columns(table, config_key);
    ColumnSet supplied = key | school_configs.columns(table, config_document);
    RequestOptions options = {.returning = config_document};
    options.columns.push_back({config_document.front(), "merge_shallow"});
    return resolve_request(table, choose_implied_keys(table, {key}, supplied), options);
}

// The types are nearly always the same, and setting up a Conversion would then be all the work.
NullableDatum convert(std::string_view column, NullableDatum value, Oid source, SqlType target) {
    if (source == target.type && target.typmod < 0 && !value.isnull)
        return value;
    return Conversion(column.data(), {source, -1}, target)(value);
}

struct Argued {
    std::string_view column;
    Datum value;
    Oid type = TEXTOID;
};

Decision upsert_arguments(Call& call, std::initializer_list<Argued> fields) {
    ColumnSet given;
    Row row = make_null_row(call.table.width());
    for (const Argued& field : fields) {
        int column = find_column(call.table, field.column);
        SqlType type = call.request.rules[column].input_type;
        row[column] = convert(field.column, value_of(field.value), field.type, type);
        given.add(column);
    }
    return upsert_one(call, {row, &given});
}

// Returns NULL if a trigger cancelled the insert.
NullableDatum result_column(const Table& table, const Decision& decision, const char* name,
                            Oid type) {
    if (decision.row.empty())
        return null_value;
    int column = find_column(table, name);
    return convert(name, decision.row[column], table.columns[column].base.type, {type, -1});
}

// Working the result's type out from the function's OUT parameters would take a good part of a
// call.
TupleDesc article_result_type() {
    static TupleDesc blessed = nullptr;
    if (blessed == nullptr) {
        Vector<AttributeDefinition> columns;
        for (size_t i = 0; i < article_result_types.size(); i++)
            columns.push_back({i < article_results.size() ? article_results[i] : "action",
                               article_result_types[i]});
        blessed = in_context(TopMemoryContext,
                             [&] { return BlessTupleDesc(make_row_type(elements(columns))); });
    }
    return blessed;
}

Datum object_with(Datum key, Datum value) {
    text* name = DatumGetTextPP(key);
    JsonBuilder object;
    object.begin_object();
    object.member({VARDATA_ANY(name), VARSIZE_ANY_EXHDR(name)}, json_value(DatumGetJsonbP(value)));
    object.end_object();
    return object.finish();
}

} // namespace

extern "C" {

PG_FUNCTION_INFO_V1(upsert_article_either_key);
Datum upsert_article_either_key(PG_FUNCTION_ARGS) {
    Datum external_key = required_argument(fcinfo, 0, "ext");
    Datum slug = required_argument(fcinfo, 1, "slug");
    Datum title = required_argument(fcinfo, 2, "title");

    std::array<NullableDatum, article_result_types.size()> result = {};
    auto resolve = [](const Table& table) { return resolve_articles(table); };
    run_call(articles.open(), {articles.name, resolve}, Options(), [&](Call& call) {
        Decision decision = upsert_arguments(
            call, {{"external_key", external_key}, {"slug", slug}, {"title", title}});
        for (size_t i = 0; i < article_results.size(); i++)
            result[i] =
                result_column(call.table, decision, article_results[i], article_result_types[i]);
        result.back() = value_of(CStringGetTextDatum(action_name(decision.action)));
    });
    return make_record(article_result_type(), result);
}

PG_FUNCTION_INFO_V1(merge_config_key);
Datum merge_config_key(PG_FUNCTION_ARGS) {
    Datum scope = required_argument(fcinfo, 0, "scope");
    Datum kind = required_argument(fcinfo, 1, "kind");
    Datum key = required_argument(fcinfo, 2, "key");
    Datum patch = object_with(
        key, required_argument(fcinfo, 3, "value", "To store a JSON null, pass 'null'::jsonb."));

    NullableDatum document = null_value;
    auto resolve = [](const Table& table) { return resolve_school_configs(table); };
    run_call(school_configs.open(), {school_configs.name, resolve}, Options(), [&](Call& call) {
        Decision decision =
            upsert_arguments(call, {{"scope", scope}, {"kind", kind}, {"value", patch, JSONBOID}});
        document = result_column(call.table, decision, "value", JSONBOID);
    });
    fcinfo->isnull = document.isnull;
    return document.value;
}
}

} // namespace article_upsert
