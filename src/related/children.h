// Syncs the lists of parents that have been written.
//
// The lists of many parents are one sync with a scope for each. If that fails, the outer batch or
// sync tries fewer parents, so an error that reaches the caller is always that of a single list.
#pragma once

#include "related/links.h"
#include "write/set_statements.h"

namespace article_upsert {

// Runs body. An error that is a row's fault then says that it is in this list.
void in_list(const char* name, FunctionRef<void()> body);

// Its methods do the work of write_children, compare_children and delete_children in Relations.
class Children {
public:
    Children(Call& call, const Links& links) : call_(call), links_(links) {}

    bool write(BulkCall& bulk, SetMembers members);
    void compare(SetMembers members);
    void delete_all(std::span<const Row> rows);

private:
    struct Parent {
        Row row;
        const FieldValue* lists; // is NULL if the parent is being deleted
        uint32* changed_lists;
    };

    void sync_all_lists(SetMembers members, InnerCall ListLink::*call);
    void sync_list(const ListLink& link, const InnerCall& call, std::span<const Parent> parents);
    void sync_scopes(const ListLink& link, Call& inner, std::span<const Parent> parents);
    void touch_singly(BulkCall& bulk, SetMember& member);

    Call& call_;
    const Links& links_;
};

} // namespace article_upsert
