#include "pg/evaluator.h"

namespace article_upsert {

void Evaluator::start_afresh() {
    if (states_ == nullptr)
        states_ =
            in_context(context_, [] { return make_small_context("article_upsert expressions"); });
    MemoryContextReset(states_);
    in_context(states_, [&] {
        inputs_ = CreateStandaloneExprContext();
        inputs_->ecxt_scantuple = MakeSingleTupleTableSlot(row_type_, &TTSOpsVirtual);
        compiled_ = make<Vector<Compiled>>();
    });
}

ExprState* Evaluator::compile(Expr* expression) {
    for (const Compiled& compiled : *compiled_)
        if (compiled.expression == expression)
            return compiled.state;

    ExprState* state =
        in_context(states_, [&] { return ExecInitExpr(expression_planner(expression), nullptr); });
    compiled_->push_back({expression, state});
    return state;
}

NullableDatum Evaluator::apply(Expr* expression, Oid type, std::initializer_list<Datum> arguments) {
    ParamListInfo parameters = makeParamList(static_cast<int>(arguments.size()));
    for (ParamExternData* next = parameters->params; Datum argument : arguments)
        *next++ = {argument, false, 0, type};
    return run(expression, {}, parameters);
}

NullableDatum Evaluator::run(Expr* expression, Row row, ParamListInfo parameters) {
    // After an error, a function's state may refer to what the rollback has released.
    if (std::exchange(is_running_, true) || states_ == nullptr)
        start_afresh();
    ExprState* state = compile(expression);

    TupleTableSlot* slot = ExecClearTuple(inputs_->ecxt_scantuple);
    for (size_t i = 0; i < row.size(); i++) {
        slot->tts_values[i] = row[i].value;
        slot->tts_isnull[i] = row[i].isnull;
    }
    ExecStoreVirtualTuple(slot);
    inputs_->ecxt_param_list_info = parameters;

    NullableDatum result = null_value;
    result.value = ExecEvalExpr(state, inputs_, &result.isnull);
    is_running_ = false;
    // The result may be a writable expanded object, or lie in a function's own memory.
    Storage storage = {};
    get_typlenbyval(exprType(reinterpret_cast<Node*>(expression)), &storage.length,
                    &storage.by_value);
    return storage.copy(result);
}

FmgrInfo* polymorphic_function(Oid function, Oid result_type,
                               std::initializer_list<Oid> arguments) {
    List* placeholders = NIL;
    for (Oid type : arguments)
        placeholders = lappend(placeholders, makeVar(1, 1, type, -1, InvalidOid, 0));

    auto* info = make<FmgrInfo>();
    fmgr_info(function, info);
    info->fn_expr = reinterpret_cast<Node*>(makeFuncExpr(
        function, result_type, placeholders, InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL));
    return info;
}

} // namespace article_upsert
