/*
 * plain.c
 *		Which tables and expressions are known to be safe for a sink's faster ways.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_class.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/planner.h"
#include "rewrite/rewriteHandler.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "compat/catalog.h"
#include "compat/insert.h"
#include "connector/mapping.h"
#include "connector/plain.h"
#include "util/assign.h"
#include "util/sql.h"
#include "util/strings.h"

/*
 * Whether a rollback is sure to undo an INSERT.  A foreign or external partition keeps
 * its rows, and a trigger or a rule may send them anywhere.
 */
static bool
is_plain_table(Oid relid)
{
	bool is_plain = true;
	ListCell *cell;

	foreach(cell, find_all_inheritors(relid, NoLock, NULL))
	{
		HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(lfirst_oid(cell)));
		Form_pg_class table;

		if (!HeapTupleIsValid(row))
			return false;
		table = (Form_pg_class) GETSTRUCT(row);
		is_plain &=
			is_local_table(table) && !table->relhastriggers && !table->relhasrules;
		ReleaseSysCache(row);
	}
	return is_plain;
}

static bool
calls_volatile_function_of_user(Node *node, void *unused)
{
	if (node == NULL)
		return false;
	if (IsA(node, FuncExpr) && ((FuncExpr *) node)->funcid >= FirstNormalObjectId &&
		func_volatile(((FuncExpr *) node)->funcid) == PROVOLATILE_VOLATILE)
		return true;
	return expression_tree_walker(node, calls_volatile_function_of_user, NULL);
}

/* A user's function may write anywhere too.  The server's nextval() only leaves a gap. */
static bool
has_plain_defaults_and_checks(Oid relid)
{
	Relation table = relation_open(relid, AccessShareLock);
	const TupleConstr *rules = RelationGetDescr(table)->constr;
	List *trees = NIL;

	for (int i = 0; rules != NULL && i < rules->num_defval; i++)
		trees = lappend(trees, stringToNode(rules->defval[i].adbin));
	for (int i = 0; rules != NULL && i < rules->num_check; i++)
		trees = lappend(trees, stringToNode(rules->check[i].ccbin));
	relation_close(table, AccessShareLock);
	return !calls_volatile_function_of_user((Node *) trees, NULL);
}

/*
 * A subquery could become a join, which may scan the messages twice or stop early.  A
 * volatile function may do what no rollback undoes.
 */
static bool
has_plain_expressions(const Target *target)
{
	ListCell *cell;

	foreach(cell, list_expressions(target))
		if (!((Expression *) lfirst(cell))->is_plain)
			return false;
	return true;
}

/* Whether inserting does nothing but store rows, and may be tried and rolled back. */
bool
is_plain_insert(const Target *target)
{
	return is_plain_table(target->pair->table) &&
		   has_plain_defaults_and_checks(target->pair->table) &&
		   has_plain_expressions(target);
}

static bool
is_on_key(Relation index, const Target *target)
{
	Form_pg_index form = index->rd_index;
	Bitmapset *indexed = NULL;
	Bitmapset *keys = NULL;
	ListCell *cell;

	for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index); i++)
		indexed = bms_add_member(indexed, Max(form->indkey.values[i], 0));
	foreach(cell, target->keys)
		keys = bms_add_member(
			keys, column_named(target->pair->table_columns, lfirst(cell))->attnum);
	return form->indisunique && bms_equal(indexed, keys);
}

/* With another collation or operator class, it would take other keys for the same. */
static bool
compares_as_columns_do(Relation index, TupleDesc columns)
{
	for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index); i++)
	{
		Form_pg_attribute column =
			TupleDescAttr(columns, index->rd_index->indkey.values[i] - 1);

		if (index->rd_indcollation[i] != column->attcollation ||
			index->rd_opfamily[i] !=
				lookup_type_cache(column->atttypid, TYPECACHE_BTREE_OPFAMILY)->btree_opf)
			return false;
	}
	return true;
}

/* Whether an index keeps the table from ever having two rows with one key. */
static bool
has_unique_key(const Target *target)
{
	Relation table = relation_open(target->pair->table, AccessShareLock);
	bool has_index = false;
	bool is_plain = table->rd_rel->relkind != RELKIND_RELATION ||
					find_inheritance_children(target->pair->table, NoLock) == NIL;
	ListCell *cell;

	foreach(cell, RelationGetIndexList(table))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		if (is_on_key(index, target) && RelationGetIndexPredicate(index) == NIL)
		{
			has_index |= index->rd_index->indisvalid;
			is_plain &= index->rd_index->indimmediate &&
						compares_as_columns_do(index, RelationGetDescr(table));
		}
		index_close(index, AccessShareLock);
	}
	relation_close(table, AccessShareLock);
	return has_index && is_plain;
}

/* One by which an INSERT may wait for another's transaction. */
static bool
has_enforcing_index(Oid relid)
{
	bool has_any = false;
	ListCell *member;
	ListCell *cell;

	foreach(member, find_all_inheritors(relid, AccessShareLock, NULL))
	{
		Relation table = relation_open(lfirst_oid(member), NoLock);

		foreach(cell, RelationGetIndexList(table))
		{
			Relation index = index_open(lfirst_oid(cell), AccessShareLock);

			has_any |= index->rd_index->indisunique || index->rd_index->indisexclusion;
			index_close(index, AccessShareLock);
		}
		relation_close(table, NoLock);
	}
	return has_any;
}

/*
 * Whether several tasks may write at once.  Without a unique index, two upserts could
 * each insert one key.  Greenplum 6 does not notice a deadlock across segments, so there
 * no task may wait for another's rows.
 */
bool
may_write_beside_others(const Target *target)
{
	if (!mpp_is_coordinator())
		return target->keys == NIL || (target->version == NULL && has_unique_key(target));
	return target->keys == NIL && !target->keeps_rows && is_plain_insert(target) &&
		   !has_enforcing_index(target->pair->table);
}

/* ON CONFLICT works one out even for a row that it updates, and uses up a sequence. */
static bool
takes_volatile_default(const Target *target)
{
	Relation table = relation_open(target->pair->table, AccessShareLock);
	bool takes_any = false;
	ListCell *cell;

	foreach(cell, target->pair->table_columns)
	{
		const Column *column = lfirst(cell);

		takes_any |=
			!list_has_string(target->pair->paired, column->name) &&
			contain_volatile_functions(build_column_default(table, column->attnum));
	}
	relation_close(table, AccessShareLock);
	return takes_any;
}

/* Whether ON CONFLICT, if it succeeds, does what an UPDATE and an INSERT do. */
bool
may_use_on_conflict(const Target *target)
{
	return !mpp_is_coordinator() && target->version == NULL && !target->is_replay &&
		   has_unique_key(target) && is_plain_table(target->pair->table) &&
		   has_plain_defaults_and_checks(target->pair->table) &&
		   !takes_volatile_default(target);
}

/* Whether it gets a row as the INSERT has it, and judges that by plain functions. */
static bool
judges_rows_plainly(Relation table)
{
	const TupleConstr *rules = RelationGetDescr(table)->constr;
	const TriggerDesc *triggers = table->trigdesc;

	if (!is_local_table(table->rd_rel) || table->rd_rules != NULL ||
		(triggers != NULL &&
		 (triggers->trig_insert_before_row || triggers->trig_update_before_row)) ||
		has_generated_column(table))
		return false;
	for (int i = 0; rules != NULL && i < rules->num_check; i++)
		if (rules->check[i].ccnoinherit ||
			!calls_only_plain_functions(stringToNode(rules->check[i].ccbin)))
			return false;
	return calls_only_plain_functions((Node *) partitioning_expressions(table));
}

/* Whether the table's verdict on each staged row can be had without writing it. */
bool
may_check_rows(const Target *target)
{
	Oid relid = target->pair->table;
	bool is_plain = !target->has_truncates && target->truncated_version == NULL &&
					!is_partition(relid) && has_plain_defaults_and_checks(relid) &&
					has_plain_expressions(target);
	ListCell *cell;

	foreach(cell, find_all_inheritors(relid, AccessShareLock, NULL))
	{
		Relation table = relation_open(lfirst_oid(cell), NoLock);

		is_plain = is_plain && judges_rows_plainly(table);
		relation_close(table, NoLock);
	}
	return is_plain;
}
