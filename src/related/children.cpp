#include "related/children.h"

#include "pg/errors.h"
#include "related/related_tables.h"
#include "sync/sync.h"
#include "write/failure.h"
#include "write/row_statements.h"
#include "related/parent_scopes.h"

namespace article_upsert {
namespace {

// The children of an input that is stale, skipped, unmatched or rejected stay as they are.
bool applies_lists(const SetMember& member) {
    Action action = member.decision.action;
    return member.keyed().input.lists != nullptr &&
           (action == Action::inserted || action == Action::updated || action == Action::unchanged);
}

bool has_only_changed_children(const SetMember& member) {
    return member.decision.action == Action::unchanged && member.decision.changed_lists != 0;
}

bool is_change(Action action) {
    return action == Action::inserted || action == Action::updated || action == Action::deleted;
}

} // namespace

void in_list(const char* name, FunctionRef<void()> body) {
    auto add_to_path = [&](ErrorData& error) {
        if (fault_path(error) != nullptr || is_row_fault(error))
            prefix_fault_path(error, name);
    };
    amend_errors([&] { with_error_context([&] { errcontext("list \"%s\"", name); }, body); },
                 add_to_path);
}

bool Children::write(BulkCall& bulk, SetMembers members) {
    sync_all_lists(members, &ListLink::writing);

    SetMembers touched = filter(members, has_only_changed_children);
    // A child's trigger may have written to its parent, which is then no longer where we saw it.
    if (members.size() == 1 || bulk.may_have_other_writes()) {
        for (SetMember* member : touched)
            touch_singly(bulk, *member);
        return true;
    }

    for (SetMember* member : touched)
        decide_touch(call_.request, call_.evaluator, member->keyed().input, *member->decision.match,
                     member->decision);
    return call_.request.following_changes.empty() ||
           SetStatements(bulk).carry_out(Write::update_row, touched,
                                         read_after(call_, Write::update_row));
}

void Children::touch_singly(BulkCall& bulk, SetMember& member) {
    Decision& decision = member.decision;
    const KeyedRow& keyed = member.keyed();
    const Match* now = decision.match;
    if (!call_.request.following_changes.empty() && !now->keys.empty() &&
        bulk.may_have_other_writes())
        now = select_rows(call_, keyed, Command::lock_no_key_update, now->keys);
    if (now == nullptr)
        report_lost_row();

    decide_touch(call_.request, call_.evaluator, keyed.input, *now, decision);
    // If a trigger cancels this write, the children have still changed.
    Decision write = decision;
    write.match = now;
    carry_out(call_, keyed, write, read_after(call_, write.write));
    decision.row = write.row;
}

void Children::compare(SetMembers members) {
    sync_all_lists(members, &ListLink::comparing);
    for (SetMember* member : filter(members, has_only_changed_children))
        decide_touch(call_.request, call_.evaluator, member->keyed().input, *member->decision.match,
                     member->decision);
}

void Children::sync_all_lists(SetMembers members, InnerCall ListLink::*call) {
    members = filter(members, applies_lists);
    size_t step = links_.traits.needs_order ? 1 : members.size();
    Vector<Parent> parents;
    parents.reserve(step);

    for (; !members.empty(); members = members.subspan(step)) {
        for (const ListLink& link : links_.lists) {
            parents.clear();
            for (SetMember* member : members.first(step)) {
                Decision& decision = member->decision;
                const FieldValue* lists = member->keyed().input.lists;
                // Until the parent has been written, its children refer to its old values.
                bool is_unwritten = (link.*call).options.dry_run && decision.match != nullptr;
                if (!lists[link.number].is_missing())
                    parents.push_back({is_unwritten ? decision.match->row : decision.row, lists,
                                       &decision.changed_lists});
            }
            sync_list(link, link.*call, elements(parents));
        }
    }
}

void Children::delete_all(std::span<const Row> rows) {
    uint32 changed_lists = 0;
    Vector<Parent> parents;
    parents.reserve(rows.size());
    for (Row row : rows)
        parents.push_back({row, nullptr, &changed_lists});
    for (size_t i = links_.lists.size(); i-- > 0;)
        sync_list(links_.lists[i], links_.lists[i].deleting, elements(parents));
}

void Children::sync_list(const ListLink& link, const InnerCall& call,
                         std::span<const Parent> parents) {
    MemoryContext scratch = make_context("article_upsert inner call");
    size_t step = link.takes_one_parent ? 1 : parents.size();
    for (; !parents.empty(); parents = parents.subspan(step)) {
        CHECK_FOR_INTERRUPTS();
        auto sync = [&](Call& inner) { sync_scopes(link, inner, parents.first(step)); };
        in_context(scratch, [&] { in_list(link.option->field, [&] { call.run(call_, sync); }); });
        MemoryContextReset(scratch);
    }
    MemoryContextDelete(scratch);
}

void Children::sync_scopes(const ListLink& link, Call& inner, std::span<const Parent> parents) {
    std::span<FieldValue> lists = make_array(parents.size(), FieldValue::missing());
    std::span<Row> rows = make_array<Row>(parents.size());
    ParentScopes scope_of(call_.table, inner, link.key);
    for (size_t i = 0; i < parents.size(); i++) {
        if (parents[i].lists != nullptr)
            lists[i] = parents[i].lists[link.number];
        rows[i] = scope_of(parents[i].row, lists[i]);
    }

    ListSource source(lists);
    const SyncKeys& keys = *inner.request.sync;
    ScopeList scopes(inner.table, keys.all.keys[keys.scope], rows, scope_of.parent_key());
    ParentLists parent_lists = {link, source, scopes};
    RelatedTables related(inner, *link.links, &parent_lists);
    inner.scopes = &scopes;

    // A result is just the number of the parent whose list it changes, or NULL.
    TupleDesc type = make_row_type({nullptr, INT4OID});
    auto pack = [&](int64 position, const Decision& decision, const RawRow* /*unused*/) {
        std::array parent = {null_value};
        if (is_change(decision.action))
            parent[0] = value_of(
                Int32GetDatum(position > 0 ? source.list_of(static_cast<int32>(position - 1))
                                           : scopes.find(decision.match->row)));
        return form_tuple(type, parent);
    };
    auto emit = [&](HeapTuple result) {
        NullableDatum parent = null_value;
        parent.value = heap_getattr(result, 1, type, &parent.isnull);
        if (!parent.isnull)
            *parents[DatumGetInt32(parent.value)].changed_lists |= uint32{1} << link.number;
    };
    sync_table(inner, source, pack, emit);
}

} // namespace article_upsert
