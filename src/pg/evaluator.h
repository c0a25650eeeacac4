#pragma once

#include "pg/row.h"

namespace article_upsert {

// Evaluates expressions over rows of one type.
//
// An evaluator lasts for one call: compiling an expression checks privileges.
class Evaluator {
public:
    explicit Evaluator(TupleDesc row_type) : row_type_(row_type) {}

    // The result is in the current memory context. The row may be empty if no column is read.
    NullableDatum evaluate(Expr* expression, Row row = {}) { return run(expression, row, nullptr); }

    // The same for an expression that reads parameters, which have the given type, and no column.
    NullableDatum apply(Expr* expression, Oid type, std::initializer_list<Datum> arguments);

private:
    struct Compiled {
        Expr* expression;
        ExprState* state;
    };

    void start_afresh();
    ExprState* compile(Expr* expression);
    NullableDatum run(Expr* expression, Row row, ParamListInfo parameters);

    MemoryContext context_ = CurrentMemoryContext;
    TupleDesc row_type_;
    MemoryContext states_ = nullptr; // holds what follows
    ExprContext* inputs_ = nullptr;
    Vector<Compiled>* compiled_ = nullptr;
    bool is_running_ = false;
};

// Prepares one of the server's polymorphic functions for a call from C, which finds the types of
// its arguments in an expression.
FmgrInfo* polymorphic_function(Oid function, Oid result_type, std::initializer_list<Oid> arguments);

} // namespace article_upsert
