#include "related/links.h"

#include "call/target.h"
#include "catalog/named_keys.h"
#include "catalog/names.h"
#include "catalog/partition_tree.h"
#include "input/row_reader.h"
#include "pg/errors.h"
#include "related/related_tables.h"
#include "rules/scope_keys.h"
#include "related/parent_scopes.h"

namespace article_upsert {
namespace {

const Request* resolve_lookup_request(const Table& table, const Options& options) {
    ColumnSet columns;
    for (const char* name : options.keys)
        columns.add(require_column(table, name, "by"));
    KeyChoice choice = choose_key_on(table, columns);
    // Not even the table lock helps, since the rows that are there may share a value.
    if (!choice.keys.front().stops_races)
        report_missing_unique_key(table, columns);
    return resolve_request(table, std::move(choice), options);
}

const Request* resolve_children_request(const Table& table, const Options& options) {
    ColumnSet scope = selecting_columns(table, options.scope.columns, "children");
    return resolve_request(
        table, keys_within_scopes(table, choose_named_keys(table, options.keys), scope), options);
}

// Returns the key under which the inner call's request is cached; see RequestSpec.
std::string_view sign_inner_call(std::string_view options, const char* purpose,
                                 std::initializer_list<Names> lists) {
    StringInfo bytes = makeStringInfo();
    appendBinaryStringInfo(bytes, purpose, static_cast<int>(strlen(purpose)) + 1);
    for (Names names : lists) {
        appendStringInfo(bytes, "%zu:", names.size());
        for (const char* name : names)
            appendStringInfo(bytes, "%zu:%s", strlen(name), name);
    }
    if (!options.empty())
        appendBinaryStringInfo(bytes, options.data(), static_cast<int>(options.size()));
    return {bytes->data, static_cast<size_t>(bytes->len)};
}

// The table must be locked.
Names names_of(Oid table, std::span<const int> columns) {
    std::span<const char*> names = make_array<const char*>(columns.size());
    for (size_t i = 0; i < columns.size(); i++)
        names[i] = get_attname(table, static_cast<AttrNumber>(columns[i] + 1), false);
    return names;
}

void lock_related_table(Oid table, bool only_reads) {
    Relation relation = open_target(table, only_reads);
    require_table(relation);
    relation_close(relation, NoLock);
}

template <typename Range>
bool has_oid(const Range& oids, Oid oid) {
    return std::find(oids.begin(), oids.end(), oid) != oids.end();
}

class LinkResolver {
public:
    explicit LinkResolver(Call& call) : call_(call), table_(call.table), options_(call.options) {}

    const Links* resolve() {
        if (!options_.children.empty() && !options_.lock_unchanged && call_.request.sync == nullptr)
            ereport(
                ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("option \"children\" cannot be used with \"lock_unchanged\": false"),
                errdetail("The parent's lock is what keeps two saves from mixing their lists."));

        for (const LookupOption& option : options_.lookup)
            with_error_context([&] { errcontext("\"%s\" in option \"lookup\"", option.column); },
                               [&] { add_lookup(option); });
        for (int number = 0; const ChildrenOption& option : options_.children)
            with_error_context([&] { errcontext("\"%s\" in option \"children\"", option.field); },
                               [&] { add_list(option, number++); });
        if (call_.request.sync != nullptr)
            refuse_writes_behind_plan(links_);
        order_lists();
        links_.traits.tables = elements(links_.tables);
        links_.traits.needs_order = can_families_meet();
        return &links_;
    }

private:
    bool is_own_table(Oid table) const { return partition_root(table) == root_; }

    // A lookup is an upsert of the natural key that updates nothing.
    void add_lookup(const LookupOption& option) {
        int column = require_column(table_, option.column, "lookup");
        ForeignKey key = foreign_key_from(table_, column);
        if (call_.outer != nullptr && call_.request.selecting.has(column))
            ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("cannot look up column \"%s\", which children get from their parent",
                           option.column));
        Oid table = key.referenced_table;
        bool inserts = option.missing == Missing::insert;
        Options options;
        options.function = upsert_function;
        options.insert = inserts && !options_.dry_run;
        options.dry_run = !options.insert;
        options.columns.push_back({star, "insert_only"});
        options.lock_unchanged = false;
        options.max_rejects = {RowLimit::none};
        std::span<const char*> by = make_array<const char*>(option.by.size());
        std::ranges::transform(option.by, by.begin(), &LookupOption::By::column);
        options.keys = by;
        lock_related_table(table, options.dry_run);
        options.returning = names_of(table, key.referenced_columns);
        std::string_view signature = sign_inner_call({}, options.insert ? "get or create" : "get",
                                                     {options.keys, options.returning});

        LookupLink link = {
            column, key, {}, {}, inserts, false, get_rel_name(table), {table, options, signature}};
        link.call.run(call_, [&](Call& inner) { describe_referenced(link, option, inner.table); });
        links_.lookups.push_back(link);
        links_.tables.push_back(
            {partition_root(table),
             inserts ? RelatedTable::Use::looked_up_or_inserted : RelatedTable::Use::looked_up});
    }

    static void describe_referenced(LookupLink& link, const LookupOption& option,
                                    const Table& table) {
        for (const LookupOption::By& by : option.by) {
            int column = find_column(table, by.column);
            if (table.generated.has(column))
                ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                        errmsg("cannot look a row up by generated column \"%s\"", by.column),
                        errhint("Create a unique index on its expression, and name the columns "
                                "that it reads."));
            const Column& described = table.columns[column];
            link.by.push_back({by.column, {described.type, described.typmod}, by.field});
        }

        for (size_t i = 0; i < link.key.columns.size(); i++) {
            int referenced = link.key.referenced_columns[i];
            // The inner call's description does not outlast it.
            Column& described = link.referenced.emplace_back(table.columns[referenced]);
            described.name = {};
            described.default_value = nullptr;
            if (link.key.columns[i] == link.column)
                link.is_unique_alone =
                    std::ranges::any_of(table.unique_indexes, [&](const Key& index) {
                        return index.columns == ColumnSet::of(referenced) &&
                               index.predicate.empty();
                    });
        }
    }

    // Children are a sync whose scopes are the values of their foreign key.
    void add_list(const ChildrenOption& option, int number) {
        Oid table = find_referring_table(option.table, table_);
        lock_related_table(table, options_.dry_run);
        ListLink link = {&option, number, foreign_key_between(table, table_, option.via)};

        for (const ForeignKey& other : foreign_keys_of(table))
            if (other.constraint != link.key.constraint && !other.is_for_partition)
                link.refers_to.push_back(partition_root(other.referenced_table));

        Options options = *option.options;
        options.scope.columns = names_of(table, link.key.columns);
        options.dry_run = options_.dry_run;
        link.writing = {table, options,
                        sign_inner_call(option.signature, "children", {options.scope.columns})};
        link.comparing = link.writing;
        link.comparing.options.dry_run = true;
        link.deleting = deleting_call(link.writing);
        link.writing.run(call_, [&](Call& inner) { describe_children(link, inner); });

        refuse_rival_lists(link);
        links_.lists.push_back(link);
        for (int column : link.key.referenced_columns)
            links_.traits.referenced.add(column);
        links_.tables.push_back({partition_root(table), RelatedTable::Use::children});
        links_.tables.insert(links_.tables.end(), link.links->tables.begin(),
                             link.links->tables.end());
        for (const Vector<Oid>* roots : {&std::as_const(link.refers_to), &link.links->refers_to})
            links_.refers_to.insert(links_.refers_to.end(), roots->begin(), roots->end());
    }

    // Each would take the rows of the other for missing, unless it says which rows are its own.
    void refuse_rival_lists(const ListLink& link) const {
        auto deletes_any_row = [](const ListLink& list) {
            const Options& options = list.writing.options;
            return options.delete_missing && options.only_if == nullptr &&
                   options.unless == nullptr;
        };
        for (const ListLink& other : links_.lists)
            if (other.key.constraint == link.key.constraint &&
                (deletes_any_row(other) || deletes_any_row(link)))
                ereport(
                    ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("lists \"%s\" and \"%s\" would delete each other's rows",
                           other.option->field, link.option->field),
                    errhint("Send one list, or let \"only_if\" say which rows belong to each."));
    }

    // The children of a deleted parent must all go, whatever their options would keep.
    static InnerCall deleting_call(InnerCall call) {
        Options& options = call.options;
        if (std::exchange(options.soft_delete, nullptr) != nullptr)
            call.signature = sign_inner_call(call.signature, "for good", {});
        options.only_if = options.unless = nullptr;
        options.delete_missing = true;
        options.max_deletes = {RowLimit{RowLimit::none}};
        return call;
    }

    void describe_children(ListLink& link, Call& inner) const {
        const Table& table = inner.table;
        require_same_equality(table_, table, link.key);
        if (link.option->position != nullptr)
            link.position_column = require_column(table, link.option->position, "position");
        link.takes_one_parent = table.is_order_sensitive || !table.can.share_snapshots;
        link.links = resolve_links(inner);

        // Making a reader checks the options that name fields.
        RelatedTables related(inner, *link.links);
        RowReader(inner.request, inner.options, &related);
    }

    // A sync plans all writes to its table in advance, and its inner calls must not spoil that.
    void refuse_writes_behind_plan(const Links& links) const {
        for (const LookupLink& lookup : links.lookups)
            if ((lookup.inserts || &links == &links_) && is_own_table(lookup.call.table))
                ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                        errmsg("a sync cannot look up rows of its own table \"%s\"", table_.name),
                        errhint("Make two calls: sync the rows without that field, and then upsert "
                                "them with the lookup."));
        for (const ListLink& list : links.lists) {
            if (options_.delete_missing && is_own_table(list.writing.table))
                refuse_deleting_children(list.writing.table, list.key);
            refuse_writes_behind_plan(*list.links);
        }
    }

    // The sync would take the children for missing rows, unless its scope leaves them out.
    void refuse_deleting_children(Oid table, const ForeignKey& key) const {
        const SyncKeys* sync = call_.request.sync;
        Names referenced = names_of(key.referenced_table, key.referenced_columns);
        for (size_t part = 0; const char* name : names_of(table, key.columns))
            // A tenant's id, which parent and child share, leaves nothing out.
            if (strcmp(name, referenced[part++]) != 0 &&
                sync->scope_columns.has(find_column(table_, name)))
                return;
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("a sync of table \"%s\" would delete the children that it writes there",
                       table_.name),
                errhint("Sync only the top rows, with a null for the foreign key in \"scope\"."));
    }

    // Of tables that refer to each other, the one that the option has first comes first.
    void order_lists() {
        Vector<ListLink>& lists = links_.lists;
        for (auto next = lists.begin(); next != lists.end(); ++next) {
            auto ready = std::find_if(next, lists.end(), [&](const ListLink& link) {
                return std::none_of(next, lists.end(), [&](const ListLink& other) {
                    Oid root = partition_root(other.writing.table);
                    return &other != &link &&
                           (has_oid(link.refers_to, root) || has_oid(link.links->refers_to, root));
                });
            });
            if (ready != lists.end())
                std::rotate(next, ready, ready + 1);
        }
    }

    // Whether writing one input's family could affect another's. It cannot if each table occurs
    // once,
    // and no foreign key links the tables but those from children to their parents.
    bool can_families_meet() const {
        Vector<Oid> family(1, root_);
        for (const RelatedTable& table : links_.tables) {
            if (table.use != RelatedTable::Use::children)
                continue;
            if (has_oid(family, table.root))
                return true;
            family.push_back(table.root);
        }

        auto is_in_family = [&](Oid root) { return has_oid(family, root); };
        for (const RelatedTable& table : links_.tables) {
            // One lookup must not find the row that another inserts for a later input.
            auto is_used_otherwise = [&](const RelatedTable& other) {
                return other.root == table.root && other.use != table.use;
            };
            if (std::ranges::any_of(links_.tables, is_used_otherwise) || table.root == root_)
                return true;
        }
        return std::ranges::any_of(links_.refers_to, is_in_family) ||
               (!links_.lists.empty() &&
                std::ranges::any_of(foreign_keys_of(table_.oid), [&](const ForeignKey& key) {
                    return is_in_family(partition_root(key.referenced_table));
                }));
    }

    Call& call_;
    const Table& table_;
    const Options& options_;
    Oid root_ = partition_root(table_.oid);
    Links& links_ = *make<Links>();
};

} // namespace

void InnerCall::run(Call& outer, FunctionRef<void(Call&)> body) const {
    auto resolve = [&](const Table& described) {
        return options.function == upsert_sync_function
                   ? resolve_children_request(described, options)
                   : resolve_lookup_request(described, options);
    };
    run_call(open_target(table, options.dry_run), {signature, resolve}, options, [&](Call& inner) {
        inner.outer = &outer;
        outer.inner = &inner;
        inner_calls++;
        PG_TRY();
        { body(inner); }
        PG_FINALLY();
        {
            outer.inner = nullptr;
            inner_calls--;
        }
        PG_END_TRY();
    });
}

const Links* resolve_links(Call& call) {
    return LinkResolver(call).resolve();
}

} // namespace article_upsert
