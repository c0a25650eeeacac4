#include "api/any_table.h"
#include "api/options.h"
#include "api/typed_arguments.h"
#include "api/typed_result.h"
#include "batch/batch.h"
#include "pg/deadlocks.h"
#include "sync/sync.h"
#include "related/related_tables.h"

namespace article_upsert {

extern "C" {

PG_FUNCTION_INFO_V1(upsert);
Datum upsert(PG_FUNCTION_ARGS) {
    Oid target = target_table(fcinfo);
    Options options = read_options(fcinfo, upsert_function);
    Data data = read_data(fcinfo, options);
    TupleDesc type = typed_result_type(get_fn_expr_argtype(fcinfo->flinfo, target_argument));
    ResultSet results(fcinfo, type, options.results);

    // Only a batch can reject a row, or run again after a deadlock in another table.
    bool is_batch = !data.row || options.max_rejects.rows != 0 || options.has_related_tables();
    bool may_hold_rows = is_batch && transaction_may_hold_rows(target);

    call_on_table(target, options, [&](Call& call) {
        relate_tables(call);
        TypedPacker packer(call, type);
        auto add_result = [&](int64 position, const Decision& decision, const RawRow* input) {
            results.add(packer, position, decision, input);
        };
        if (is_batch)
            upsert_batch(call, data.source(), may_hold_rows, add_result, [&] { results.clear(); });
        else
            add_result(1, upsert_raw_row(call, *data.row), nullptr);
    });
    return 0;
}

PG_FUNCTION_INFO_V1(upsert_sync);
Datum upsert_sync(PG_FUNCTION_ARGS) {
    Oid target = target_table(fcinfo);
    Options options = read_options(fcinfo, upsert_sync_function);
    Data data = read_data(fcinfo, options);
    TupleDesc type = typed_result_type(get_fn_expr_argtype(fcinfo->flinfo, target_argument));
    ResultSet results(fcinfo, type, options.results);

    call_on_table(target, options, [&](Call& call) {
        relate_tables(call);
        TypedPacker packer(call, type);
        auto pack = [&](int64 position, const Decision& decision, const RawRow* input) {
            return packer.pack(position, decision, input);
        };
        sync_table(call, data.source(), pack, [&](HeapTuple result) { results.add(result); });
    });
    return 0;
}
}

} // namespace article_upsert
