#include "statements/runner.h"

#include "catalog/partition_tree.h"
#include "pg/errors.h"
#include "statements/parser_hooks.h"
#include "statements/partition_scope.h"
#include "statements/planner_hooks.h"
#include "statements/remote.h"
#include "statements/sql_text.h"

namespace article_upsert {
namespace {

using Role = Field::Role;

NullableDatum input_value(Field field, const Operands& operands, size_t position) {
    switch (field.role) {
    case Role::column:
        return operands.columns[field.index];
    case Role::is_written:
        return value_of(BoolGetDatum(operands.written->has(field.index)));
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

void bind_row(const Statement& statement, const Operands& operands, size_t position,
              ParamListInfo parameters) {
    ParamExternData* next = parameters->params + position * statement.inputs.size();
    for (Field field : statement.inputs) {
        NullableDatum value = input_value(field, operands, position);
        *next++ = {value.value, value.isnull, PARAM_FLAG_CONST, field.type.type};
    }
}

void bind_arrays(const Statement& statement, size_t count, FunctionRef<Operands(size_t)> operands,
                 ParamListInfo parameters) {
    std::span<Operands> rows = make_array<Operands>(count);
    for (size_t position = 0; position < count; position++)
        rows[position] = operands(position);

    ParamExternData* next = parameters->params + statement.inputs.size();
    for (Field field : statement.inputs) {
        Oid type = field.type.type;
        ArrayBuildState* array = initArrayResult(type, CurrentMemoryContext, true);
        for (size_t position = 0; position < count; position++) {
            NullableDatum value = input_value(field, rows[position], position);
            accumArrayResult(array, value.value, value.isnull, type, CurrentMemoryContext);
        }
        *next++ = {makeArrayResult(array, CurrentMemoryContext), false, PARAM_FLAG_CONST,
                   get_array_type(type)};
    }
}

Tuplestorestate* store_inputs(const Prepared& prepared, const SetSlice& slice,
                              FunctionRef<Operands(size_t)> operands) {
    const Vector<Field>& inputs = prepared.statement.inputs;
    std::span<Datum> values = make_array<Datum>(inputs.size());
    std::span<bool> nulls = make_array<bool>(inputs.size());
    // The caller bounds the set, so it need not spill to disk.
    Tuplestorestate* store = tuplestore_begin_heap(false, false, MAX_KILOBYTES);

    for (size_t row = 0; row < slice.count; row++) {
        Operands given = operands(slice.position(row));
        for (size_t i = 0; i < inputs.size(); i++) {
            NullableDatum value = input_value(inputs[i], given, slice.position(row));
            values[i] = value.value;
            nulls[i] = value.isnull;
        }
        tuplestore_putvalues(store, prepared.set_type, values.data(), nulls.data());
    }
    return store;
}

void store_output(const Statement& statement, Field field, NullableDatum value, Fetched& row) {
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
    case Role::is_written:
    case Role::key_part:
        pg_unreachable();
    }
}

// Takes rows straight from the executor, which spares SPI a table of tuples.
struct Receiver {
    DestReceiver base; // comes first, so that a pointer to it points to the whole
    const StatementRunner* runner;
    const Statement* statement;
    const ColumnSet* read; // the statement may return more than these
    MemoryContext context;
    const RowHandler* on_row;
    int rows;
    Row scanned; // a scan returns so many rows that they share their memory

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

        MemoryContext executor = MemoryContextSwitchTo(receiver.context);
        // An INSERT cannot return its source's columns, but it keeps their order.
        Fetched row;
        row.position = receiver.rows++;
        bool is_scan = statement.kind.command == Command::scan;
        if (is_scan)
            row.columns = receiver.scanned;
        else if (!receiver.read->empty())
            row.columns = make_null_row(statement.table->width());

        const Datum* values = slot->tts_values;
        const bool* nulls = slot->tts_isnull;
        for (const Field& field : statement.outputs) {
            NullableDatum value = {*values++, *nulls++};
            if (field.role == Role::column && is_scan)
                row.columns[field.index] = value;
            else if (field.role != Role::column || receiver.read->has(field.index))
                store_output(statement, field, value, row);
        }
        (*receiver.on_row)(row);
        MemoryContextSwitchTo(executor);
        return true;
    }

    static void finish(DestReceiver* /*self*/) {}
};

// A read-only statement keeps the snapshot of in_one_snapshot, where others take a new one.
bool keeps_snapshot(Command command) {
    return command == Command::look_up_by_first_key || command == Command::scan;
}

// While a search waits for the lock on the default partition, the holder may move the wanted rows
// to a new partition and attach that. The rows of a write are locked or known by their versions.
bool may_have_missed_partition(const StatementKind& kind, uint64 invalidations_before) {
    return !is_write(kind.command) && SharedInvalidMessageCounter != invalidations_before;
}

[[noreturn]] void report_new_partition(const Table& table) {
    ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
            errmsg("the partitions of table \"%s\" changed during the call", table.name));
}

void check_spi(int result) {
    if (result < 0)
        elog(ERROR, "SPI call failed: %s", SPI_result_code_string(result));
}

} // namespace

uint64 StatementRunner::execute(Prepared& prepared, const ColumnSet& read, ParamListInfo parameters,
                                RowHandler on_row) {
    MemoryContext caller = CurrentMemoryContext;
    const Table& table = *prepared.statement.table;
    Command command = prepared.statement.kind.command;
    Receiver receiver = {
        .base = {Receiver::receive, Receiver::start, Receiver::finish, Receiver::finish,
                 DestTuplestore},
        .runner = this,
        .statement = &prepared.statement,
        .read = &read,
        .context = caller,
        .on_row = &on_row,
        .rows = 0,
        .scanned = command == Command::scan ? make_null_row(table.width()) : Row(),
    };
    SPIExecuteOptions options = {};
    options.params = parameters;
    options.dest = &receiver.base;
    options.read_only = keeps_snapshot(command);

    if (table.can.use_generic_plans)
        check_spi(execute_generic_plan(prepared, options, holding_triggers_ == 0));
    else
        while_counted(prepared.users, [&] {
            while_counted(running_remotely_, [&] {
                run_remotely(prepared.statement, [&] {
                    check_spi(SPI_execute_plan_extended(prepared.plan, &options));
                });
            });
        });
    MemoryContextSwitchTo(caller);
    uint64 processed = SPI_processed;

    if (table.is_partitioned && is_write(command))
        table.partitions->refuse_new_triggers();
    return processed;
}

bool is_engine_statement(const QueryDesc& query) {
    return query.dest->receiveSlot == Receiver::receive;
}

int StatementRunner::references_to_table(const QueryDesc& query) const {
    const auto* receiver = reinterpret_cast<const Receiver*>(query.dest);
    if (!is_engine_statement(query) || receiver->runner != this)
        return 0;
    const StatementKind& kind = receiver->statement->kind;
    bool has_branch_for_each_key =
        kind.command == Command::exists || kind.command == Command::look_up;
    return has_branch_for_each_key ? kind.keys.size() : 1;
}

uint64 StatementRunner::run(const StatementKind& kind, const Operands& operands,
                            RowHandler on_row) {
    auto route = [&] { return partitions_for_row(plans_.table(), plans_.keys(), kind, operands); };
    for (;;) {
        uint64 invalidations = SharedInvalidMessageCounter;
        PartitionList partitions = route();
        Prepared& prepared = plans_.get(kind, partitions, set_);
        const Statement& statement = prepared.statement;
        ParamListInfo parameters = makeParamList(static_cast<int>(statement.inputs.size()));
        bind_row(statement, operands, 0, parameters);

        uint64 processed = execute(prepared, kind.read, parameters, on_row);
        plans_.note_execution(prepared, 1);
        if (processed > 0 || !may_have_missed_partition(kind, invalidations) ||
            std::ranges::equal(partitions, route()))
            return processed;
        // The next execution can find the row only if it takes a new snapshot.
        if (keeps_snapshot(kind.command) || IsolationUsesXactSnapshot())
            report_new_partition(plans_.table());
    }
}

uint64 StatementRunner::run_set(const StatementKind& kind, size_t count,
                                FunctionRef<Operands(size_t)> operands, RowHandler on_row) {
    Assert(kind.for_set && count > 0);
    if (kind.listed_rows > 0)
        return run_listed_set(kind, operands, on_row);

    auto route = [&] { return slice_set(plans_.table(), plans_.keys(), kind, count, operands); };
    uint64 invalidations = SharedInvalidMessageCounter;
    Vector<SetSlice> slices = route();
    uint64 processed = 0;
    for (const SetSlice& slice : slices) {
        Prepared& prepared = plans_.get(kind, slice.partitions, set_);
        Tuplestorestate* store = store_inputs(prepared, slice, operands);
        set_.fill(store);
        processed += execute(prepared, kind.read, nullptr, on_row);
        tuplestore_end(store);
        plans_.note_execution(prepared, slice.count);
    }

    auto is_same = [](const SetSlice& a, const SetSlice& b) {
        return a.count == b.count && std::ranges::equal(a.partitions, b.partitions);
    };
    if (may_have_missed_partition(kind, invalidations) &&
        !std::ranges::equal(slices, route(), is_same))
        report_new_partition(plans_.table());
    return processed;
}

uint64 StatementRunner::run_listed_set(const StatementKind& kind,
                                       FunctionRef<Operands(size_t)> operands, RowHandler on_row) {
    StatementKind sent = kind;
    sent.in_arrays = fits_in_arrays(plans_.table(), plans_.keys(), kind);
    sent.listed_rows = sent.in_arrays ? 0 : kind.listed_rows;
    Prepared& prepared = plans_.get(sent, {}, set_);
    const Statement& statement = prepared.statement;

    size_t bound_rows = sent.in_arrays ? 1 : kind.listed_rows;
    ParamListInfo parameters =
        makeParamList(static_cast<int>(statement.row_parameters() + kind.is_routed_by_list));
    for (size_t position = 0; position < bound_rows; position++)
        bind_row(statement, operands(position), position, parameters);
    if (sent.in_arrays)
        bind_arrays(statement, kind.listed_rows, operands, parameters);
    if (kind.is_routed_by_list)
        parameters->params[statement.row_parameters()] = {
            operands(0).routing_values, false, PARAM_FLAG_CONST, routing_list_type(plans_.table())};

    uint64 processed = execute(prepared, kind.read, parameters, on_row);
    plans_.note_execution(prepared, kind.listed_rows);
    return processed;
}

// The statements of a foreign key's cascade join the one that caused them in the same way.
void StatementRunner::as_one_statement(FunctionRef<void()> body) {
    AfterTriggerBeginQuery();
    while_counted(holding_triggers_, body);

    EState* state = CreateExecutorState();
    AfterTriggerEndQuery(state);
    ExecResetTupleTable(state->es_tupleTable, false);
    ExecCloseResultRelations(state);
    FreeExecutorState(state);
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
