// A "tenant" here is one value of the routing column. A statement costs Citus about as much as
// twenty rows, so the tenants of a shard share their statements.
#include "write/remote_sets.h"

namespace article_upsert {
namespace {

constexpr size_t max_listed_rows = 1000;

// The worker's index scan sorts the whole list again for each row.
constexpr size_t max_listed_tenants = 64;

struct Tenant {
    SetMembers members;
    int64 shard = 0;

    NullableDatum routing_value() const { return members.front()->keyed().routing_value; }
};

// The members of a batch come sorted by the routing column. Those of a sync are all of one tenant,
// and leave their routing value NULL.
Vector<Tenant> tenants_of(const KeyFunctions& functions, SetMembers members) {
    Vector<Tenant> tenants;
    while (!members.empty()) {
        size_t count = 1;
        while (count < members.size() &&
               functions.compare_routing(members[0]->keyed(), members[count]->keyed()) == 0)
            count++;
        tenants.push_back({members.first(count)});
        members = members.subspan(count);
    }
    return tenants;
}

// A row may have a parameter for each column and key part, and one for its position. One more is
// kept for the list of tenants.
size_t max_rows(const Call& call) {
    size_t parameters = call.table.width() + call.request.searchable().part_count + 1;
    return std::min(max_listed_rows, (PG_UINT16_MAX - 1) / parameters);
}

class RemoteSets {
public:
    RemoteSets(const Call& call, RemoteSetHandler visit)
        : table_(call.table), visit_(visit), max_rows_(max_rows(call)) {}

    void send_all(std::span<Tenant> tenants) {
        bool knows_shards = tenants.size() > 1 && OidIsValid(table_.shard_function);
        if (knows_shards)
            sort_by_shard(tenants);

        for (const Tenant& tenant : tenants) {
            if (!knows_shards || tenant.shard != shard_ || values_.size() == max_listed_tenants)
                send();
            add(tenant);
        }
        send();
    }

private:
    Oid routing_type() const { return table_.columns[table_.routing_column].type; }

    int64 shard_of(NullableDatum value) const {
        Assert(!value.isnull);
        return DatumGetInt64(
            FunctionCall2(shard_function_, ObjectIdGetDatum(table_.oid), value.value));
    }

    void sort_by_shard(std::span<Tenant> tenants) {
        shard_function_ =
            polymorphic_function(table_.shard_function, INT8OID, {REGCLASSOID, routing_type()});
        for (Tenant& tenant : tenants)
            tenant.shard = shard_of(tenant.routing_value());
        std::ranges::sort(tenants, {}, [](const Tenant& tenant) {
            return std::pair(tenant.shard, tenant.members.data());
        });
    }

    void add(const Tenant& tenant) {
        shard_ = tenant.shard;
        for (SetMembers rest = tenant.members; !rest.empty();) {
            SetMembers taken = rest.first(std::min(rest.size(), max_rows_ - members_.size()));
            members_.insert(members_.end(), taken.begin(), taken.end());
            values_.push_back(tenant.routing_value());
            rest = rest.subspan(taken.size());
            if (members_.size() == max_rows_)
                send();
        }
    }

    void send() {
        if (values_.size() > 1) {
            visit_(elements(members_), array_of_values());
            require_one_shard();
        } else if (!values_.empty()) {
            visit_(elements(members_), 0);
        }
        members_.clear();
        values_.clear();
    }

    Datum array_of_values() const {
        ArrayBuildState* array = initArrayResult(routing_type(), CurrentMemoryContext, true);
        for (NullableDatum value : values_)
            accumArrayResult(array, value.value, value.isnull, routing_type(),
                             CurrentMemoryContext);
        return makeArrayResult(array, CurrentMemoryContext);
    }

    // If the shard has been split meanwhile, an INSERT may have returned its rows in another order,
    // and they would be taken for those of other inputs.
    void require_one_shard() const {
        int64 shard = shard_of(values_.front());
        for (NullableDatum value : values_)
            if (shard_of(value) != shard)
                ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
                        errmsg("the shards of table \"%s\" changed during the call", table_.name));
    }

    const Table& table_;
    RemoteSetHandler visit_;
    size_t max_rows_;
    FmgrInfo* shard_function_ = nullptr;

    // These describe the part that is being gathered.
    Vector<SetMember*> members_;
    Vector<NullableDatum> values_;
    int64 shard_ = 0;
};

} // namespace

void for_each_remote_set(BulkCall& bulk, SetMembers members, RemoteSetHandler visit) {
    Vector<Tenant> tenants = tenants_of(bulk.functions, members);
    RemoteSets(bulk.call, visit).send_all(elements(tenants));
}

} // namespace article_upsert
