/*
 * calls.c
 *		Which calls in a plan might read a Kafka table.
 *
 * The rows of a call that is missed here could be dropped while their position moves.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "trace/trace.h"

static Oid
called_function(Node *node)
{
	switch (nodeTag(node))
	{
		case T_FuncExpr:
			return ((FuncExpr *) node)->funcid;
		case T_OpExpr:
		case T_DistinctExpr:
		case T_NullIfExpr:
			return get_opcode(((OpExpr *) node)->opno);
		case T_ScalarArrayOpExpr:
			return get_opcode(((ScalarArrayOpExpr *) node)->opno);
		case T_Aggref:
			return ((Aggref *) node)->aggfnoid;
		case T_WindowFunc:
			return ((WindowFunc *) node)->winfnoid;
		default:
			return InvalidOid;
	}
}

/* Only these of the server's own functions run a query that their caller chooses. */
static bool
built_in_runs_query(const char *name)
{
	return strstr(name, "_to_xml") != NULL || strcmp(name, "ts_stat") == 0 ||
		   strcmp(name, "ts_rewrite") == 0;
}

/* The server lets an IMMUTABLE function read tables, so we believe only one in C. */
bool
is_call_that_may_read(Node *node)
{
	Oid function = called_function(node);
	HeapTuple tuple;
	Form_pg_proc row;
	bool may_read;

	if (!OidIsValid(function))
		return false;
	tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", function);

	row = (Form_pg_proc) GETSTRUCT(tuple);
	if (function < FirstNormalObjectId)
		may_read = built_in_runs_query(NameStr(row->proname));
	else
		may_read =
			row->provolatile != PROVOLATILE_IMMUTABLE || row->prolang != ClanguageId;
	ReleaseSysCache(tuple);
	return may_read;
}

/* Whether an expression has such a call anywhere. */
bool
calls_user_function(Node *expression, void *unused)
{
	return expression != NULL &&
		   (is_call_that_may_read(expression) ||
			expression_tree_walker(expression, calls_user_function, NULL));
}
