#include "statements/runner.h"

#include "pg/errors.h"
#include "statements/parser_hooks.h"
#include "statements/remote.h"
#include "statements/sql_text.h"

namespace article_upsert {
namespace {

using Role = Field::Role;

Value input_value(Field field, const Operands& operands, size_t position) {
    switch (field.role) {
    case Role::column:
        return operands.columns[field.index];
    case Role::key_part:
        return operands.key_parts[field.index];
    case Role::ctid:
        return value_of(PointerGetDatum(&operands.version->ctid));
    case Role::tableoid:
        return value_of(ObjectIdGetDatum(operands.version->tableoid));
    case Role::xmin:
        return value_of(TransactionIdGetDatum(operands.version->xmin));
    case Role::position:
        return value_of(Int32GetDatum(static_cast<int32>(position)));
    case Role::key_number:
    case Role::matches_all_keys:
        break;
    }
    pg_unreachable();
}

// A set's rows lie scattered in memory. Each loop here follows one more pointer for a whole block
// of them, so that the cache misses overlap.
Tuplestorestate* store_inputs(const Prepared& prepared, size_t count,
                              FunctionRef<Operands(size_t)> operands) {
    constexpr size_t block_rows = 32;
    const Vector<Field>& inputs = prepared.statement.inputs;
    size_t width = inputs.size();
    std::array<Operands, block_rows> block;
    std::span<Datum> values = make_array<Datum>(std::min(block_rows, count) * width);
    std::span<bool> nulls = make_array<bool>(values.size());
    // The caller bounds the set, so it need not spill to disk.
    Tuplestorestate* store = tuplestore_begin_heap(false, false, MAX_KILOBYTES);

    for (size_t first = 0; first < count; first += block_rows) {
        size_t rows = std::min(block_rows, count - first);
        for (size_t row = 0; row < rows; row++) {
            block[row] = operands(first + row);
            prefetch(block[row].columns.data());
            prefetch(block[row].key_parts.data());
        }
        for (size_t row = 0, next = 0; row < rows; row++) {
            for (Field field : inputs) {
                Value value = input_value(field, block[row], first + row);
                prefetch(value.value);
                values[next] = value.value;
                nulls[next++] = value.isnull;
            }
        }
        for (size_t row = 0; row < rows; row++)
            tuplestore_putvalues(store, prepared.set_type, values.data() + row * width,
                                 nulls.data() + row * width);
    }
    return store;
}

void store_output(const Statement& statement, Field field, Value value, Fetched& row) {
    switch (field.role) {
    case Role::column:
        row.columns[field.index] = statement.table->columns[field.index].storage.copy(value);
        break;
    case Role::ctid:
        row.version.ctid = *reinterpret_cast<ItemPointer>(DatumGetPointer(value.value));
        break;
    case Role::tableoid:
        row.version.tableoid = DatumGetObjectId(value.value);
        break;
    case Role::xmin:
        row.version.xmin = DatumGetTransactionId(value.value);
        break;
    case Role::position:
        row.position = DatumGetInt32(value.value);
        break;
    case Role::key_number:
        row.keys.add(DatumGetInt32(value.value));
        break;
    case Role::matches_all_keys:
        row.keys = !value.isnull && DatumGetBool(value.value)
                       ? statement.kind.keys
                       : KeySet::of(statement.kind.keys.first());
        break;
    case Role::key_part:
        pg_unreachable();
    }
}

// Takes rows straight from the executor, which spares SPI a table of tuples.
struct Receiver {
    DestReceiver base; // first, so that a pointer to it points to the whole
    const Statement* statement;
    MemoryContext context;
    const RowHandler* on_row;
    int rows;

    static void start(DestReceiver* self, int /*operation*/, TupleDesc type) {
        const Statement& statement = *reinterpret_cast<Receiver*>(self)->statement;
        for (int i = 0; Field field : statement.outputs)
            if (TupleDescAttr(type, i++)->atttypid != field.type.type)
                report_renamed(*statement.table);
    }

    static bool receive(TupleTableSlot* slot, DestReceiver* self) {
        Receiver& receiver = *reinterpret_cast<Receiver*>(self);
        const Statement& statement = *receiver.statement;
        slot_getallattrs(slot);

        in_context(receiver.context, [&] {
            // An INSERT cannot return its source's columns, but it keeps their order.
            Fetched row;
            row.position = receiver.rows++;
            if (!statement.kind.read.empty())
                row.columns = make_null_row(statement.table->width());
            for (int i = 0; Field field : statement.outputs) {
                store_output(statement, field, {slot->tts_values[i], slot->tts_isnull[i]}, row);
                i++;
            }
            (*receiver.on_row)(row);
        });
        return true;
    }

    static void finish(DestReceiver* /*self*/) {}
};

void check_spi(int result) {
    if (result < 0)
        elog(ERROR, "SPI call failed: %s", SPI_result_code_string(result));
}

uint64 execute(Prepared& prepared, ParamListInfo parameters, RowHandler on_row) {
    MemoryContext caller = CurrentMemoryContext;
    Receiver receiver = {
        .base = {Receiver::receive, Receiver::start, Receiver::finish, Receiver::finish,
                 DestTuplestore},
        .statement = &prepared.statement,
        .context = caller,
        .on_row = &on_row,
        .rows = 0,
    };
    SPIExecuteOptions options = {};
    options.params = parameters;
    options.dest = &receiver.base;
    // A read-only statement keeps the snapshot of in_one_snapshot, where others take a new one.
    options.read_only = prepared.statement.kind.command == Command::look_up_by_first_key;

    auto run = [&] { check_spi(SPI_execute_plan_extended(prepared.plan, &options)); };
    while_counted(prepared.users, [&] {
        prepared.statement.table->can.execute_locally ? run()
                                                      : run_remotely(prepared.statement, run);
    });
    MemoryContextSwitchTo(caller);
    return SPI_processed;
}

} // namespace

uint64 StatementRunner::run(const StatementKind& kind, const Operands& operands,
                            RowHandler on_row) {
    return run_with_parameters(
        kind, 1, [&](size_t /*unused*/) { return operands; }, on_row);
}

uint64 StatementRunner::run_with_parameters(const StatementKind& kind, size_t count,
                                            FunctionRef<Operands(size_t)> operands,
                                            RowHandler on_row) {
    Prepared& prepared = plans_.get(kind, set_);
    prepared.rows += count;

    const Vector<Field>& inputs = prepared.statement.inputs;
    ParamListInfo parameters = makeParamList(static_cast<int>(count * inputs.size()));
    ParamExternData* next = parameters->params;
    for (size_t position = 0; position < count; position++) {
        Operands row = operands(position);
        for (Field field : inputs) {
            Value value = input_value(field, row, position);
            *next++ = {value.value, value.isnull, PARAM_FLAG_CONST, field.type.type};
        }
    }
    return execute(prepared, parameters, on_row);
}

uint64 StatementRunner::run_set(const StatementKind& kind, size_t count,
                                FunctionRef<Operands(size_t)> operands, RowHandler on_row) {
    if (kind.listed_rows > 0)
        return run_with_parameters(kind, count, operands, on_row);

    Prepared& prepared = plans_.get(kind, set_);
    prepared.rows += count;

    Tuplestorestate* store = store_inputs(prepared, count, operands);
    set_.fill(store);
    uint64 processed = execute(prepared, nullptr, on_row);
    tuplestore_end(store);
    return processed;
}

void in_one_snapshot(FunctionRef<void()> body) {
    CommandCounterIncrement();
    PushCopiedSnapshot(GetTransactionSnapshot());
    UpdateActiveSnapshotCommandId();
    body();
    PopActiveSnapshot();
}

void lock_table(Oid table, bool wait) {
    MemoryContext caller = CurrentMemoryContext;
    check_spi(SPI_execute(psprintf("LOCK TABLE %s IN SHARE ROW EXCLUSIVE MODE%s",
                                   qualified_name(table), wait ? "" : " NOWAIT"),
                          false, 0));
    MemoryContextSwitchTo(caller);
    // Another transaction may have renamed the schema and given the name to another table, which
    // the statement then locked instead. Normally this lock is already held.
    LockRelationOid(table, ShareRowExclusiveLock);
}

} // namespace article_upsert
