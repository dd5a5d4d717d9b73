/*
 * catalog.h
 *		One spelling for storing rows, and for what concerns roles and names.
 */
#ifndef KAFKA_FDW_COMPAT_CATALOG_H
#define KAFKA_FDW_COMPAT_CATALOG_H

#include "access/genam.h"
#include "access/heapam.h"
#include "catalog/indexing.h"
#include "catalog/pg_database.h"
#include "catalog/pg_namespace.h"
#include "mb/pg_wchar.h"
#include "utils/acl.h"
#include "utils/rel.h"

#include "compat/compat.h"

/* Older servers have the same limit, but keep it to one file. */
#ifndef MAX_CONVERSION_GROWTH
#define MAX_CONVERSION_GROWTH 4
#endif

#if PG_VERSION_NUM < 120000
#define CreateTemplateTupleDesc(natts) CreateTemplateTupleDesc(natts, false)
#endif

#if PG_VERSION_NUM < 100000
static inline void
CatalogTupleInsert(Relation table, HeapTuple row)
{
	simple_heap_insert(table, row);
	CatalogUpdateIndexes(table, row);
}

static inline void
CatalogTupleUpdate(Relation table, ItemPointer old, HeapTuple row)
{
	simple_heap_update(table, old, row);
	CatalogUpdateIndexes(table, row);
}
#endif

#if PG_VERSION_NUM >= 90500
#include "utils/ruleutils.h"
#endif

#if PG_VERSION_NUM >= 110000
#include "catalog/pg_conversion.h"
#include "catalog/pg_inherits.h"
#else
#include "catalog/pg_conversion_fn.h"
#include "catalog/pg_inherits_fn.h"
#endif

/* Whether a pg_class row is of a table that the database itself stores, or its parent. */
static inline bool
is_local_table(Form_pg_class table)
{
#if PG_VERSION_NUM >= 100000
	return table->relkind == RELKIND_RELATION ||
		   table->relkind == RELKIND_PARTITIONED_TABLE;
#elif defined(GP_VERSION_NUM)
	return table->relkind == RELKIND_RELATION &&
		   (relstorage_is_heap(table->relstorage) || relstorage_is_ao(table->relstorage));
#else
	return table->relkind == RELKIND_RELATION;
#endif
}

/* Before 16 every member of a role may SET ROLE to it. */
#if PG_VERSION_NUM < 160000
#define member_can_set_role(member, role) is_member_of_role(member, role)
#endif

#if PG_VERSION_NUM < 90500
#define GetUserNameFromId(role, missing_ok) GetUserNameFromId(role)
#endif

#if PG_VERSION_NUM >= 160000
#define pg_class_ownercheck(relid, role)                                                 \
	object_ownercheck(RelationRelationId, relid, role)
#define schema_aclcheck(schema, role, mode)                                              \
	object_aclcheck(NamespaceRelationId, schema, role, mode)
#define database_aclcheck(database, role, mode)                                          \
	object_aclcheck(DatabaseRelationId, database, role, mode)
#else
#define schema_aclcheck(schema, role, mode) pg_namespace_aclcheck(schema, role, mode)
#define database_aclcheck(database, role, mode) pg_database_aclcheck(database, role, mode)
#endif

#if PG_VERSION_NUM >= 100000
#include "utils/varlena.h"
#define attribute_is_identity(attribute) ((attribute)->attidentity != '\0')
#else
#define attribute_is_identity(attribute) false
#endif

extern Oid element_or_range_type(Oid type);
extern bool may_see_activity_of(Oid login);
extern int confine_search_path(void);
extern void restore_search_path(int level);

#endif
