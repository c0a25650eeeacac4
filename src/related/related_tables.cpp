#include "related/related_tables.h"

#include "catalog/names.h"
#include "related/children.h"
#include "write/failure.h"

namespace article_upsert {
namespace {

constexpr size_t max_rows_ahead = 16384;
constexpr size_t max_megabytes_ahead = 8;

} // namespace

// Reads a block of rows ahead, as far as the lookups need, and has each answer all its questions in
// one inner call. This only saves statements: an input that finds no answer asks for itself.
class RelatedTables::LookingAhead final : public RowSource {
public:
    LookingAhead(RelatedTables& related, RowSource& source, BulkCall& bulk)
        : related_(related), source_(source), bulk_(bulk),
          reader_(bulk.call.request, bulk.call.options, &related) {}

    void open() override { source_.open(); }
    RawRow keep(const RawRow& row) const override { return source_.keep(row); }
    TupleDesc row_type() const override { return source_.row_type(); }
    const char* label() const override { return source_.label(); }
    void close() override { source_.close(); }

    std::span<const RawRow> fetch() override {
        for (Lookup* lookup : related_.lookups_)
            lookup->forget();
        if (related_.batch_watch_ != nullptr && bulk_.watch.order_matters())
            return source_.fetch();

        fetch_block();
        for (size_t round = 0; round < related_.round_ends_.size(); round++)
            look_up(round);
        return block_.elements();
    }

private:
    void fetch_block() {
        block_.truncate(0);
        MemoryContextReset(context_);
        while (static_cast<size_t>(block_.size()) < max_rows_ahead &&
               MemoryContextMemAllocated(context_, false) < memory_budget(max_megabytes_ahead)) {
            std::span<const RawRow> rows =
                is_exhausted_ ? std::span<const RawRow>() : source_.fetch();
            is_exhausted_ = rows.empty();
            if (is_exhausted_)
                break;
            for (const RawRow& row : rows)
                block_.push_back(in_context(context_, [&] { return source_.keep(row); }));
        }
    }

    void look_up(size_t round) {
        size_t first = round > 0 ? related_.round_ends_[round - 1] : 0;
        std::span<Lookup*> lookups =
            elements(related_.lookups_).subspan(first, related_.round_ends_[round] - first);

        auto ask = [&](size_t i) {
            MemoryContextReset(scratch_);
            in_context(scratch_, [&] {
                int failed_column = no_column;
                InputRow input = reader_.read_fields(block_[static_cast<int32>(i)], failed_column,
                                                     &related_.read_by_lookups_);
                related_.complete_columns(reader_, block_[static_cast<int32>(i)], input,
                                          failed_column, nullptr, first);
                ColumnSet needed = related_.needed_lookups(input, nullptr);
                for (Lookup* lookup : lookups)
                    if (needed.has(lookup->column()))
                        lookup->ask(reader_, input);
            });
            return true;
        };
        // A fault comes up again when its input is really read.
        in_context(context_, [&] {
            visit_catching_errors(bulk_.watch, block_.size(), ask, [](size_t, ErrorData*) {});
        });
        for (Lookup* lookup : lookups)
            lookup->run_ahead();
    }

    RelatedTables& related_;
    RowSource& source_;
    BulkCall& bulk_;
    RowReader reader_;
    GrowingArray<RawRow> block_;
    bool is_exhausted_ = false;
    MemoryContext context_ = make_context("article_upsert rows ahead");
    MemoryContext scratch_ = make_small_context("article_upsert row ahead");
};

void relate_tables(Call& call) {
    if (call.options.has_related_tables())
        make<RelatedTables>(call, *resolve_links(call));
}

RelatedTables::RelatedTables(Call& call, const Links& links, const ParentLists* parents)
    : call_(call), links_(links), parents_(parents) {
    call.relations = this;
    call.related = &links.traits;

    for (const ChildrenOption& list : call.options.children)
        fields_.push_back({list.field, "children"});
    for (const LookupLink& link : links.lookups)
        for (const LookupLink::Part& part : link.by)
            fields_.push_back(
                {part.field, "lookup",
                 renamed_column(call.table, call.options, part.field) != link.column});
    order_lookups();

    if (!lookups_.empty() && call.options.scope.values != nullptr)
        scope_ = make<Scope>(call.request, call.options);
    if (int column = parents != nullptr ? parents->link.position_column : no_column;
        column != no_column)
        position_.emplace(call.table.column_name(column), call.request.rules[column].input_type);
}

void RelatedTables::order_lookups() {
    Vector<Lookup*> waiting;
    for (const LookupLink& link : links_.lookups) {
        waiting.push_back(make<Lookup>(call_, link));
        read_by_lookups_ |= waiting.back()->reads();
    }

    while (!waiting.empty()) {
        // Two columns of one foreign key need not wait for each other.
        auto is_ready = [&](const Lookup* lookup) {
            return std::ranges::none_of(waiting, [&](const Lookup* other) {
                return other->constraint() != lookup->constraint() &&
                       lookup->reads().has(other->column());
            });
        };
        size_t before = lookups_.size();
        std::copy_if(waiting.begin(), waiting.end(), std::back_inserter(lookups_), is_ready);
        if (lookups_.size() == before)
            ereport(
                ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("the lookup of column \"%s\" waits for others that need each other's values",
                       call_.table.column_name(waiting.front()->column())));
        for (const Lookup* ready : elements(lookups_).subspan(before))
            waiting.erase(std::find(waiting.begin(), waiting.end(), ready));
        round_ends_.push_back(lookups_.size());
    }
}

RowSource& RelatedTables::looking_ahead(RowSource& source, BulkCall& bulk) {
    // A sync reads all its inputs before it writes, whatever its triggers do.
    batch_watch_ = call_.request.sync == nullptr ? &bulk.watch : nullptr;
    return lookups_.empty() ? source : *make<LookingAhead>(*this, source, bulk);
}

// A column that would be dropped is not looked up, since that could insert a row or fail.
ColumnSet RelatedTables::needed_lookups(const InputRow& input, const ColumnSet* wanted) const {
    const Request& request = call_.request;
    ColumnSet needed;
    ColumnSet read_later;
    for (size_t i = lookups_.size(); i-- > 0;) {
        int column = lookups_[i]->column();
        bool is_used = (wanted == nullptr || wanted->has(column)) &&
                       !request.rules[column].kind->has(RuleKind::drops_field) &&
                       (!input.deletes || request.inserts_deletes() ||
                        request.identifying.has(column) || request.selecting.has(column));
        if (is_used || read_later.has(column)) {
            needed.add(column);
            read_later |= lookups_[i]->reads();
        }
    }
    return needed;
}

void RelatedTables::complete(const RowReader& reader, const RawRow& raw, InputRow& input,
                             int& failed_column, const ColumnSet* wanted) {
    complete_columns(reader, raw, input, failed_column, wanted, lookups_.size());
    if (wanted == nullptr && !input.deletes)
        input.lists = lists_of(reader);
}

void RelatedTables::complete_columns(const RowReader& reader, const RawRow& raw, InputRow& input,
                                     int& failed_column, const ColumnSet* wanted, size_t lookups) {
    if (parents_ != nullptr)
        place_child(raw, input, failed_column);
    if (scope_ != nullptr)
        scope_->complete(input);

    if (lookups == 0)
        return;
    ColumnSet needed = needed_lookups(input, wanted);
    bool may_use_answers = batch_watch_ == nullptr || !batch_watch_->order_matters();
    for (Lookup* lookup : elements(lookups_).first(lookups))
        if (needed.has(lookup->column()))
            lookup->complete(reader, input, may_use_answers, failed_column);
}

// Gives a child its foreign key and its position.
void RelatedTables::place_child(const RawRow& raw, InputRow& input, int& failed_column) {
    const auto& [link, source, scopes] = *parents_;
    int32 list = source.list_of(raw.number);
    auto* given = make<ColumnSet>(*input.given);
    for (int column : link.key.columns) {
        input.is_tentative |= scopes[list][column].isnull;
        if (!given->has(column) || scopes[list][column].isnull)
            input.row[column] = scopes[list][column];
        given->add(column);
    }
    if (input.given->overlaps(call_.request.selecting) && !scopes.is_in(input.row, list))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("child belongs to another parent"),
                errdetail("It has other values for (%s) than the row whose list it is in.",
                          column_list(call_.table, call_.request.selecting)),
                errhint("Leave these fields out."), error_table(call_.table));

    if (position_) {
        int column = failed_column = link.position_column;
        if (given->has(column))
            ereport(ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
                    errmsg("child gives column \"%s\", which is to get its position",
                           call_.table.column_name(column)),
                    errhint("Leave the field out, or \"position\"."));
        input.row[column] = (*position_)(
            FieldValue::of(value_of(Int32GetDatum(source.place_of(raw.number))), {INT4OID, -1}));
        given->add(column);
        failed_column = no_column;
    }
    input.given = given;
}

const FieldValue* RelatedTables::lists_of(const RowReader& reader) const {
    const Options& options = call_.options;
    std::span<FieldValue> lists;
    for (size_t i = 0; i < options.children.size(); i++) {
        const char* name = options.children[i].field;
        const FieldValue& field = reader.extra(name);
        if (field.is_missing())
            continue;
        if (lists.empty())
            lists = make_array(options.children.size(), FieldValue::missing());
        in_list(name, [&] { lists[i] = read_list(name, field, options.skip_nulls); });
    }
    return lists.data();
}

bool RelatedTables::write_children(BulkCall& bulk, SetMembers members) {
    return Children(call_, links_).write(bulk, members);
}

void RelatedTables::compare_children(SetMembers members) {
    Children(call_, links_).compare(members);
}

void RelatedTables::delete_children(std::span<const Row> parents) {
    Children(call_, links_).delete_all(parents);
}

} // namespace article_upsert
