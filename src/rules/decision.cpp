#include "rules/decision.h"

namespace article_upsert {
namespace {

// Applies the rules to one input and the row that it matches.
class MatchDecider {
public:
    MatchDecider(const Request& request, Evaluator& evaluator, const InputRow& input,
                 const Match& match, Decision& decision)
        : request_(request), evaluator_(evaluator), input_(input), match_(match),
          decision_(decision) {}

    void check_stored() const {
        for (int column : request_.checked)
            if (auto* check = kind(column).check_stored; check && input_.given->has(column))
                check(rule_call(column));
    }

    bool is_stale() const {
        if (!request_.version.empty()) {
            int order = compare_versions(request_, input_.row, match_.row);
            if (order < 0 || (order == 0 && request_.ties_are_stale && !comes_back()))
                return true;
        }
        for (int column : request_.checked)
            if (auto* test = kind(column).is_stale; test && test(rule_call(column)))
                return true;
        return false;
    }

    void decide_update() {
        for (int column : *input_.given) {
            if (request_.kept.has(column) || request_.following_changes.has(column))
                continue;
            write_if_different(column, request_.not_as_given.has(column)
                                           ? kind(column).on_update(rule_call(column))
                                           : input_.row[column]);
        }

        const SoftDelete& soft = request_.soft_delete;
        if (soft.is_marked(match_.row) && !input_.given->has(soft.column))
            write(soft.column, soft.no_mark);
        finish_update(Action::updated);
    }

    void decide_touch() {
        decision_.action = Action::updated;
        decision_.write = request_.following_changes.empty() ? Write::none : Write::update_row;
        decision_.row = match_.row;
        follow_change();
    }

    void decide_delete() {
        const SoftDelete& soft = request_.soft_delete;
        if (!soft.is_used()) {
            decision_ = {Action::deleted, Write::delete_row, {}, &match_};
            return;
        }

        // The version is stored even in a marked row, or an event between two deletes would revive
        // it. A sync's delete has no version.
        for (int column : request_.version_columns)
            if (input_.given->has(column))
                write_if_different(column, input_.row[column]);
        if (soft.is_marked(match_.row))
            return finish_update(Action::updated);
        write(soft.column, evaluator_.evaluate(soft.mark));
        finish_update(Action::deleted);
    }

private:
    const RuleKind& kind(int column) const { return *request_.rules[column].kind; }

    // A sync marks a missing row without changing its version, so the same version is news.
    bool comes_back() const {
        const SoftDelete& soft = request_.soft_delete;
        return request_.sync != nullptr && soft.is_marked(match_.row) &&
               !input_.given->has(soft.column);
    }

    RuleCall rule_call(int column) const {
        return {request_.table, evaluator_, request_.rules[column], input_.row[column], &match_};
    }

    void write(int column, NullableDatum value) {
        if (decision_.written.empty())
            decision_.row = copy_row(match_.row);
        decision_.written.add(column);
        decision_.row[column] = value;
    }

    void write_if_different(int column, NullableDatum value) {
        if (!request_.table.columns[column].storage.same_image(match_.row[column], value))
            write(column, value);
    }

    void finish_update(Action action) {
        if (decision_.written.empty())
            return;
        decision_.action = action;
        decision_.write = Write::update_row;
        follow_change();
    }

    void follow_change() {
        for (int column : request_.following_changes)
            write(column, kind(column).on_update(rule_call(column)));
    }

    const Request& request_;
    Evaluator& evaluator_;
    const InputRow& input_;
    const Match& match_;
    Decision& decision_;
};

} // namespace

int compare_versions(const Request& request, Row input, Row other) {
    for (auto [column, order] : request.version) {
        if (other[column].isnull || input[column].isnull)
            return 1;
        if (int32 result =
                DatumGetInt32(OidFunctionCall2Coll(order, request.table.columns[column].collation,
                                                   input[column].value, other[column].value)))
            return result;
    }
    return 0;
}

void check_input(const Request& request, Evaluator& evaluator, const InputRow& input) {
    const Table& table = request.table;
    if (input.given->overlaps(table.generated))
        ereport(ERROR, errcode(ERRCODE_GENERATED_ALWAYS),
                errmsg("cannot give a value for generated column \"%s\"",
                       table.column_name((*input.given & table.generated).first())),
                errhint("Leave it out of the input."));

    for (const VersionColumn& version : request.version)
        if (input.row[version.column].isnull)
            ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                    errmsg("input has no value for version column \"%s\"",
                           table.column_name(version.column)));

    for (int column : request.checked)
        if (input.given->has(column))
            check_for_rule(request, evaluator, input, column);
}

void check_for_rule(const Request& request, Evaluator& evaluator, const InputRow& input,
                    int column) {
    if (const ColumnRule& rule = request.rules[column]; rule.kind->check_input != nullptr)
        rule.kind->check_input({request.table, evaluator, rule, input.row[column], nullptr});
}

InputRow input_to_insert(const Request& request, Evaluator& evaluator, const InputRow& input) {
    Assert(may_insert(request, input));
    if (!input.deletes)
        return input;

    const SoftDelete& soft = request.soft_delete;
    InputRow marked = {copy_row(input.row),
                       make<ColumnSet>(*input.given | ColumnSet::of(soft.column)), true};
    marked.row[soft.column] = evaluator.evaluate(soft.mark);
    return marked;
}

NullableDatum value_on_insert(const Request& request, Evaluator& evaluator, const InputRow& input,
                              int column) {
    if (!input.given->has(column) && !request.following_changes.has(column)) {
        Expr* expression = request.table.columns[column].default_value;
        return expression != nullptr ? evaluator.evaluate(expression) : null_value;
    }
    const ColumnRule& rule = request.rules[column];
    return rule.kind->on_insert != nullptr
               ? rule.kind->on_insert({request.table, evaluator, rule, input.row[column], nullptr})
               : input.row[column];
}

Decision decide_insert(const Request& request, Evaluator& evaluator, const InputRow& input) {
    // The server's own hint would ask for a clause that no caller can write.
    if (const Table& table = request.table; input.given->overlaps(table.always_identity))
        ereport(ERROR, errcode(ERRCODE_GENERATED_ALWAYS),
                errmsg("cannot insert a value into identity column \"%s\"",
                       table.column_name((*input.given & table.always_identity).first())),
                errdetail("No row matches, and the column is GENERATED ALWAYS."),
                errhint("Leave the field out of new rows, or use skip_nulls if it is null."));

    Decision decision = {
        .action = input.deletes ? Action::deleted : Action::inserted,
        .write = Write::insert_row,
        .row = input.row,
        .written = *input.given | request.following_changes,
    };
    if (!decision.written.overlaps(request.computed_on_insert))
        return decision;

    decision.row = copy_row(input.row);
    for (int column : decision.written)
        decision.row[column] = value_on_insert(request, evaluator, input, column);
    return decision;
}

Decision decide_on_match(const Request& request, Evaluator& evaluator, const ColumnFilter& only_if,
                         const InputRow& input, const Match& match) {
    Assert(match.next == nullptr);
    Decision decision = {Action::unchanged, Write::none, match.row, &match};
    if (!only_if.passes(match.row)) {
        decision.action = Action::skipped;
        return decision;
    }

    MatchDecider decider(request, evaluator, input, match, decision);
    if (!input.deletes)
        decider.check_stored();
    if (decider.is_stale())
        decision.action = Action::stale;
    else if (input.deletes)
        decider.decide_delete();
    else
        decider.decide_update();
    if (input.is_tentative && decision.action == Action::unchanged)
        decision.action = Action::updated;
    return decision;
}

void decide_touch(const Request& request, Evaluator& evaluator, const InputRow& input,
                  const Match& now, Decision& decision) {
    Assert(decision.action == Action::unchanged && decision.written.empty());
    MatchDecider(request, evaluator, input, now, decision).decide_touch();
}

bool may_change(const Request& request, const InputRow& input, Row stored,
                const ColumnSet& columns) {
    for (int column : columns)
        if (input.given->has(column) && !request.kept.has(column) &&
            !request.table.columns[column].storage.same_image(stored[column], input.row[column]))
            return true;
    return false;
}

} // namespace article_upsert
