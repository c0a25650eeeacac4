// Turns a parent into the scope of its children: a row of their table with the foreign key's
// values.
#pragma once

#include "call/call.h"
#include "catalog/foreign_keys.h"
#include "input/field_value.h"
#include "related/reference_conversion.h"

namespace article_upsert {

// A scope compares as the children's columns do, and a foreign key as the parent's. This refuses a
// foreign key for which the two could disagree.
void require_same_equality(const Table& parents, const Table& children, const ForeignKey& key);

class ParentScopes {
public:
    ParentScopes(const Table& parents, const Call& children, const ForeignKey& key);

    // The list is missing if the parent is to be deleted. A parent that no child can refer to gets
    // a scope with a NULL.
    Row operator()(Row parent, const FieldValue& list);

    // If the children are in the parents' own table, each scope also has these columns of its
    // parent.
    const ColumnSet& parent_key() const { return parent_key_; }

private:
    struct Part {
        int referenced;
        int column;
        int own_column; // is the referenced one in the children's table, or no_column
        ReferenceConversion convert;
    };

    const Table& parents_;
    const Call& children_;
    Vector<Part> parts_;
    ColumnSet parent_key_;
};

} // namespace article_upsert
