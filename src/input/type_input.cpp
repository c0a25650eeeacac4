#include "input/type_input.h"

namespace article_upsert {
namespace {

FmgrInfo* input_function(Oid type, Oid& parameter) {
    Oid function = InvalidOid;
    getTypeInputInfo(type, &function, &parameter);
    auto* info = make<FmgrInfo>();
    fmgr_info(function, info);
    return info;
}

} // namespace

void StatefulFunction::forget_state() {
    if (states_ == nullptr)
        states_ = in_context(function_->fn_mcxt,
                             [] { return make_small_context("article_upsert conversion"); });
    MemoryContextReset(states_);
    function_->fn_mcxt = states_;
    function_->fn_extra = nullptr;
}

TypeInput::TypeInput(SqlType type)
    : typmod_(type.typmod), function_(input_function(type.type, parameter_)) {}

NullableDatum TypeInput::operator()(char* text) {
    Datum value = function_.call(
        [&](FmgrInfo* input) { return InputFunctionCall(input, text, parameter_, typmod_); });
    return text == nullptr ? null_value : value_of(value);
}

} // namespace article_upsert
