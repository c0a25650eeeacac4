#include "rules/request.h"

#include "catalog/names.h"

namespace article_upsert {
namespace {

bool is_star(const char* name) {
    return strcmp(name, "*") == 0;
}

// Gives each column to one option at most.
class OptionReader {
public:
    explicit OptionReader(const Table& table)
        : table_(table), owners_(make_array<const char*>(table.width())) {}

    ColumnSet claim(const char* option, Names names, bool skip_star = false) {
        ColumnSet columns;
        for (const char* name : names) {
            if (skip_star && is_star(name))
                continue;
            int column = require_column(table_, name, option);
            if (owners_[column] != nullptr && !columns.has(column))
                contradiction(column, owners_[column], option);
            owners_[column] = option;
            columns.add(column);
        }
        return columns;
    }

    void forbid(const ColumnSet& columns, const char* option) const {
        if (!columns.empty())
            contradiction(columns.first(), option, owners_[columns.first()]);
    }

private:
    [[noreturn]] void contradiction(int column, const char* first, const char* second) const {
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("column \"%s\" cannot be in both %s and %s", table_.column_name(column),
                       first, second),
                errhint("Take it out of one of them."));
    }

    const Table& table_;
    std::span<const char*> owners_;
};

void require_jsonb(const Table& table, int column) {
    if (table.columns[column].base.type != JSONBOID)
        ereport(
            ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
            errmsg("cannot merge into column \"%s\" of table \"%s\"", table.column_name(column),
                   table.name),
            errdetail("Its type is %s, not jsonb.", format_type_be(table.columns[column].type)));
}

Expr* now_for(const Table& table, int column) {
    const Column& described = table.columns[column];
    FuncExpr* now =
        makeFuncExpr(F_NOW, TIMESTAMPTZOID, NIL, InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL);
    // NULL if the type cannot hold a time: then every input must bring its own value.
    return reinterpret_cast<Expr*>(
        coerce_to_target_type(nullptr, reinterpret_cast<Node*>(now), TIMESTAMPTZOID, described.type,
                              described.typmod, COERCION_ASSIGNMENT, COERCE_IMPLICIT_CAST, -1));
}

Oid order_of(const Table& table, int column) {
    Oid type = table.columns[column].base.type;
    Oid function = lookup_type_cache(type, TYPECACHE_CMP_PROC)->cmp_proc;
    if (!OidIsValid(function))
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
                errmsg("column \"%s\" cannot be a version", table.column_name(column)),
                errdetail("Values of type %s have no order.", format_type_be(type)));
    return function;
}

void resolve_write_rules(Request& request, const Options& options) {
    const Table& table = request.table;
    OptionReader reader(table);

    request.kept = reader.claim("insert_only", options.insert_only, true);
    request.set_once = reader.claim("set_once", options.set_once);
    request.deep_merged = reader.claim("merge", options.merge);
    request.merged = request.deep_merged | reader.claim("merge_shallow", options.merge_shallow);
    request.touched = reader.claim("touch", options.touch);
    ColumnSet versioned;
    if (options.version != nullptr) {
        versioned = reader.claim("version", {&options.version, 1});
        request.version = versioned.first();
        request.version_order = order_of(table, request.version);
    }

    for (const Key& key : request.keys())
        reader.forbid(key.sources & request.touched, "keys");
    if (std::any_of(options.insert_only.begin(), options.insert_only.end(), is_star)) {
        reader.forbid(request.set_once | versioned, "insert_only");
        request.kept = table.live;
    }
    if (!request.choice.updates_primary_key) {
        reader.forbid(table.primary_key & (versioned | request.touched), "the primary key");
        request.kept |= table.primary_key;
    }
    request.not_as_given = request.kept | request.merged | request.touched;

    for (int column : request.merged)
        require_jsonb(table, column);
    request.touch_values = make_array<Expr*>(table.width());
    for (int column : request.touched)
        request.touch_values[column] = now_for(table, column);
}

void summarize_keys(Request& request) {
    const Table& table = request.table;
    std::span<const Key> keys = request.keys();

    request.identifying = table.primary_key;
    for (int number = 0; const Key& key : keys) {
        request.identifying |= key.reach;
        if (key.finds_one_row)
            request.single_row_keys.add(number);
        if (!key.stops_races)
            request.unprotected_keys.add(number);
        number++;
    }

    request.otherwise_unique = table.unusable_reach;
    for (const Key& index : table.unique_indexes)
        if (std::none_of(keys.begin(), keys.end(),
                         [&](const Key& key) { return key.index == index.index; }))
            request.otherwise_unique |= index.reach;
}

TupleDesc make_record_type(const Request& request, const ColumnSet& columns) {
    TupleDesc type = CreateTemplateTupleDesc(columns.size());
    for (AttrNumber number = 1; int column : columns) {
        const Column& described = request.table.columns[column];
        TupleDescInitEntry(type, number++, described.name.data(), described.type, described.typmod,
                           0);
    }
    return BlessTupleDesc(type);
}

void resolve_results(Request& request, Names names) {
    const Table& table = request.table;
    for (const char* name : names)
        request.recorded |= is_star(name)
                                ? table.live
                                : ColumnSet::of(require_column(table, name, "return_columns"));

    request.reported = request.recorded;
    if (table.id_column() != no_column)
        request.reported.add(table.id_column());
    if (!request.recorded.empty())
        request.record_type = make_record_type(request, request.recorded);
}

} // namespace

const Request* resolve_request(const Table& table, KeyChoice choice, const Options& options) {
    auto* request = make<Request>(table, std::move(choice));
    summarize_keys(*request);
    resolve_write_rules(*request, options);
    resolve_results(*request, options.return_columns);

    return request;
}

} // namespace article_upsert
