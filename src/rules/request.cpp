#include "rules/request.h"

#include "catalog/names.h"
#include "pg/spelling.h"
#include "rules/sync_keys.h"
#include "rules/scope_keys.h"

namespace article_upsert {
namespace {

using enum RuleKind::Trait;

bool is_star(const char* name) {
    return strcmp(name, star) == 0;
}

ChosenRule require_rule(const RuleChoice& choice) {
    if (choice.function != nullptr)
        return {&function_rule_kind(), choice.function};
    if (const RuleKind* kind = find_rule_kind(choice.rule))
        return {kind};

    Vector<const char*> names;
    for (const RuleKind* kind : rule_kinds())
        names.push_back(kind->name);
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("unknown rule \"%s\" for column \"%s\"", choice.rule, choice.column),
            errhint("%s", strcmp(choice.rule, function_rule_kind().name) == 0
                              ? "Name the function in an object: {\"function\": \"its_name\"}."
                              : choices_hint(choice.rule, elements(names))));
}

// Works out the rule or other role of each column. A column can have only one.
class RuleResolver {
public:
    RuleResolver(Request& request, const RequestOptions& options)
        : request_(request), table_(request.table), options_(options),
          roles_(make_array<const char*>(table_.width())),
          chosen_(make_array(table_.width(), ChosenRule{rule_kinds().front()})) {
        for (const Key& key : request.keys()) {
            key_values_ |= key.sources;
            read_by_keys_ |= key.reach;
        }

        if (!request.choice.updates_primary_key)
            request.kept = table_.primary_key;
    }

    void resolve() {
        std::optional<ChosenRule> rest;
        for (const RuleChoice& choice : options_.columns) {
            ChosenRule rule = require_rule(choice);
            if (is_star(choice.column) &&
                (!options_.is_positional() || rule.kind->has(never_updates)))
                rest = rule;
            else
                choose_rule(choice.column, rule);
        }
        resolve_version();
        if (options_.soft_delete != nullptr)
            resolve_soft_delete(claim(options_.soft_delete, "soft_delete"));

        if (rest && options_.is_positional())
            keep_every_column();
        else if (rest)
            choose_rule_for_rest(*rest);

        request_.rules = make_array<ColumnRule>(table_.width());
        for (int column : table_.live)
            add_rule(column, chosen_[column]);
        request_.not_as_given |= request_.kept;
    }

private:
    int claim(const char* name, const char* role, const char* where = nullptr) {
        int column = require_column(table_, name, where != nullptr ? where : role);
        if (roles_[column] != nullptr && strcmp(roles_[column], role) != 0)
            contradiction(column, roles_[column], role);
        roles_[column] = role;
        return column;
    }

    void forbid(int column, const ColumnSet& columns, const char* what) const {
        if (columns.has(column))
            contradiction(column, what, roles_[column]);
    }

    [[noreturn]] void contradiction(int column, const char* first, const char* second) const {
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("column \"%s\" cannot be in both %s and %s", table_.column_name(column),
                       first, second),
                errhint("Take it out of one of them."));
    }

    void choose_rule(const char* name, ChosenRule rule) {
        const RuleKind& kind = *rule.kind;
        if (kind.has(drops_field) && find_column(table_, name) == no_column) {
            request_.ignored_fields.push_back(pstrdup(name));
            return;
        }
        const char* where = options_.is_positional() ? kind.name : "columns";
        // To say "replace" only exempts a column from "*", so it leaves room for a role.
        if (&kind == rule_kinds().front()) {
            replaced_.add(require_column(table_, name, where));
            return;
        }

        int column = claim(name, kind.name, where);
        chosen_[column] = rule;
        if (kind.has(drops_field) || kind.on_update != nullptr)
            forbid(column, request_.selecting, "scope or within");
        if (kind.has(not_in_key_values)) {
            forbid(column, kind.has(not_read_by_keys) ? read_by_keys_ : key_values_, "keys");
            forbid(column, request_.kept, "the primary key");
        }
    }

    // The columns that identify a row get the rule only if they could still do so.
    void choose_rule_for_rest(ChosenRule rule) {
        const RuleKind& kind = *rule.kind;
        ColumnSet rest = table_.live - table_.generated - replaced_;
        if (kind.has(not_in_key_values) || kind.has(inserts_over_default))
            rest = rest - request_.identifying;
        if (kind.has(drops_field))
            rest = table_.live - replaced_ - read_by_keys_;
        for (int column : rest - request_.selecting)
            if (roles_[column] == nullptr)
                chosen_[column] = rule;
        request_.ignores_other_fields = kind.has(drops_field);
    }

    // insert_only => '{*}' means all columns, and not the rest: other rules then apply to inserts.
    void keep_every_column() {
        for (int column : table_.live)
            if (chosen_[column].kind->check_stored != nullptr ||
                request_.version_columns.has(column))
                contradiction(column, "insert_only", roles_[column]);
        request_.kept = table_.live;
    }

    void resolve_version() {
        request_.ties_are_stale = options_.ties == Ties::stale;
        if (request_.ties_are_stale && options_.version.empty())
            ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("option \"ties\" needs option \"version\""),
                    errhint("Name the columns that tell which input is newer."));

        for (const char* name : options_.version) {
            int column = claim(name, "version");
            Oid type = table_.columns[column].base.type;
            Oid order = lookup_type_cache(type, TYPECACHE_CMP_PROC)->cmp_proc;
            if (!OidIsValid(order))
                ereport(ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
                        errmsg("column \"%s\" cannot be a version", name),
                        errdetail("Values of type %s have no order.", format_type_be(type)));
            forbid(column, request_.kept, "the primary key");
            if (!request_.version_columns.has(column))
                request_.version.push_back({column, order});
            request_.version_columns.add(column);
        }
    }

    void resolve_soft_delete(int column) {
        forbid(column, key_values_, "keys");
        forbid(column, request_.selecting, "scope or within");
        forbid(column, request_.kept, "the primary key");
        Oid type = table_.columns[column].base.type;
        if ((type != BOOLOID && type != TIMESTAMPTZOID && type != TIMESTAMPOID) ||
            table_.generated.has(column))
            ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
                    errmsg("column \"%s\" cannot mark deleted rows", table_.column_name(column)),
                    errhint("soft_delete takes a boolean or timestamp column that is not "
                            "generated."));

        request_.soft_delete =
            type == BOOLOID
                ? SoftDelete{column, reinterpret_cast<Expr*>(makeBoolConst(true, false)),
                             value_of(BoolGetDatum(false))}
                : SoftDelete{column, now_for_column(table_, column), null_value};
    }

    void require_repeatable(int column, const RuleKind& kind) const {
        if (options_.function == upsert_sync_function &&
            (kind.has(accumulates) || kind.is_stale != nullptr))
            ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("upsert_sync cannot use rule \"%s\" for column \"%s\"", kind.name,
                           table_.column_name(column)),
                    errdetail("A sync that runs twice must do nothing the second time."),
                    errhint("Use upsert, or send the value that the column is to have."));
        if (kind.has(accumulates) && !request_.version.empty() && !request_.ties_are_stale)
            ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("rule \"%s\" for column \"%s\" would apply a redelivered input twice",
                           kind.name, table_.column_name(column)),
                    errhint("With \"version\", also pass \"ties\": \"stale\"."));
    }

    void add_rule(int column, ChosenRule rule) {
        const RuleKind& kind = *rule.kind;
        require_repeatable(column, kind);
        request_.rules[column] = bind_rule(table_, column, rule);
        if (rule.function != nullptr)
            request_.functions.push_back(request_.rules[column].function);

        auto note = [&](ColumnSet& set, bool belongs) {
            if (belongs)
                set.add(column);
        };
        note(request_.kept, kind.has(never_updates));
        note(request_.not_as_given, kind.on_update != nullptr);
        note(request_.computed_on_insert, kind.on_insert != nullptr);
        note(request_.inserted_over_default, kind.has(inserts_over_default));
        note(request_.following_changes, kind.has(follows_changes));
        note(request_.checked, kind.check_input != nullptr || kind.check_stored != nullptr ||
                                   kind.is_stale != nullptr);
    }

    Request& request_;
    const Table& table_;
    const RequestOptions& options_;
    std::span<const char*> roles_; // by column: the rule or option that has claimed it
    std::span<ChosenRule> chosen_; // by column
    ColumnSet replaced_;
    ColumnSet key_values_;
    ColumnSet read_by_keys_;
};

void summarize_keys(Request& request) {
    const Table& table = request.table;
    std::span<const Key> keys = request.keys();

    request.identifying = table.primary_key;
    for (int number = 0; const Key& key : keys) {
        request.identifying |= key.reach;
        for (int column : key.sources)
            if (TypeCategory(table.columns[column].base.type) == TYPCATEGORY_STRING)
                request.text_keys.add(column);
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

TupleDesc make_record_type(const Table& table, const ColumnSet& columns) {
    Vector<AttributeDefinition> attributes;
    for (int column : columns) {
        const Column& described = table.columns[column];
        attributes.push_back({described.name.data(), described.type, described.typmod});
    }
    return BlessTupleDesc(make_row_type(elements(attributes)));
}

void resolve_results(Request& request, const RequestOptions& options) {
    const Table& table = request.table;
    const char* where = options.is_positional() ? "return_columns" : "returning";
    for (const char* name : options.returning)
        request.returned |=
            is_star(name) ? table.live : ColumnSet::of(require_column(table, name, where));

    request.reported = request.returned;
    if (!options.is_positional()) {
        request.compared = table.rewrites_rows ? table.live : table.generated;
        return;
    }
    if (table.id_column() != no_column)
        request.reported.add(table.id_column());
    if (!request.returned.empty())
        request.record_type = make_record_type(table, request.returned);
}

ColumnSet columns_always_read(const Request& request, const RequestOptions& options) {
    ColumnSet read = request.identifying | request.reported | request.compared;
    if (!options.is_positional())
        read |= request.following_changes;
    if (request.soft_delete.is_used())
        read.add(request.soft_delete.column);
    // A set has to notice a trigger that changes one of these.
    if (request.table.rewrites_rows)
        read |= request.otherwise_unique;
    if (request.sync != nullptr)
        read |= columns_read_by_sync(request.table, *request.sync);
    return read;
}

} // namespace

const Request* resolve_request(const Table& table, KeyChoice choice,
                               const RequestOptions& options) {
    auto* request = make<Request>(table, std::move(choice));
    request->inserts = options.insert;
    if (options.function == upsert_sync_function) {
        request->sync = resolve_sync_keys(table, request->choice, options);
        request->all_keys = &request->sync->all;
        request->selecting = request->sync->scope_columns | request->sync->within_columns;
    } else if (!options.scope.columns.empty()) {
        narrow_keys_to_scope(*request, options.scope);
    }
    summarize_keys(*request);
    RuleResolver(*request, options).resolve();
    resolve_results(*request, options);
    request->always_read = columns_always_read(*request, options);
    return request;
}

} // namespace article_upsert
