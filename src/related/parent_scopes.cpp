#include "related/parent_scopes.h"

#include "catalog/names.h"
#include "catalog/partition_tree.h"
#include "pg/errors.h"
#include "related/list_source.h"

namespace article_upsert {
namespace {

Oid operator_family(const Column& column) {
    return lookup_type_cache(column.base.type, TYPECACHE_BTREE_OPFAMILY)->btree_opf;
}

bool compares_bytes(Oid collation) {
    return !OidIsValid(collation) || get_collation_isdeterministic(collation);
}

bool have_same_equality(const Column& parent, const Column& child) {
    bool is_same_family =
        operator_family(parent) == operator_family(child) ||
        (parent.base.type == NUMERICOID && operator_family(child) == INTEGER_BTREE_FAM_OID);
    return is_same_family &&
           (parent.collation == child.collation ||
            (compares_bytes(parent.collation) && compares_bytes(child.collation)));
}

// A parent whose value the children's column refuses simply has no children.
NullableDatum value_or_null(const ReferenceConversion& convert, NullableDatum value) {
    if (!convert.can_fail())
        return convert(value);
    NullableDatum converted = null_value;
    auto attempt = [&] {
        converted = convert(value);
        return true;
    };
    try_in_subtransaction(attempt, [](const ErrorData& error) { return is_row_fault(error); });
    return converted;
}

} // namespace

void require_same_equality(const Table& parents, const Table& children, const ForeignKey& key) {
    for (size_t part = 0; part < key.columns.size(); part++) {
        const Column& parent = parents.columns[key.referenced_columns[part]];
        const Column& child = children.columns[key.columns[part]];
        if (!have_same_equality(parent, child))
            ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                    errmsg("column \"%s\" of table \"%s\" does not compare as the column that it "
                           "refers to",
                           child.name.data(), children.name),
                    errdetail("The children of one parent could be taken for another's."),
                    errhint("Give it the type and collation of column \"%s\" of table \"%s\".",
                            parent.name.data(), parents.name));
    }
}

ParentScopes::ParentScopes(const Table& parents, const Call& children, const ForeignKey& key)
    : parents_(parents), children_(children) {
    bool is_one_table = partition_root(parents.oid) == partition_root(children.table.oid);
    for (size_t i = 0; i < key.columns.size(); i++) {
        const Column& from = parents.columns[key.referenced_columns[i]];
        const Column& to = children.table.columns[key.columns[i]];
        Part part = {key.referenced_columns[i],
                     key.columns[i],
                     is_one_table ? find_column(children.table, from.name) : no_column,
                     {from, to}};
        if (is_one_table)
            parent_key_.add(part.own_column);
        parts_.push_back(part);
    }
}

Row ParentScopes::operator()(Row parent, const FieldValue& list) {
    const Table& table = children_.table;
    Row scope = make_null_row(table.width());
    for (const Part& part : parts_)
        if (part.own_column != no_column)
            scope[part.own_column] = parent[part.referenced];

    for (const Part& part : parts_) {
        NullableDatum value = parent[part.referenced];
        const char* name = parents_.column_name(part.referenced);
        if (value.isnull && !list.is_missing() && !children_.options.dry_run)
            ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                    errmsg("row of table \"%s\" cannot have children, as its column \"%s\" is null",
                           parents_.name, name),
                    error_table(parents_));

        scope[part.column] = value_or_null(part.convert, value);
        if (!value.isnull && scope[part.column].isnull && length_of_list(list) > 0)
            ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("row of table \"%s\" cannot have children, as its \"%s\" does not fit "
                           "their column \"%s\"",
                           parents_.name, name, table.column_name(part.column)),
                    error_table(parents_));
    }
    return scope;
}

} // namespace article_upsert
