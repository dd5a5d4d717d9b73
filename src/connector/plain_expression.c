/*
 * plain_expression.c
 *		Which expressions' errors can be caught without a subtransaction.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/planner.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "compat/catalog.h"
#include "compat/executor.h"
#include "connector/plain.h"
#include "row/convert/convert.h"
#include "util/sql.h"

static bool
is_plain_function(Oid function)
{
	HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	Form_pg_proc form;
	bool is_plain;

	if (!HeapTupleIsValid(row))
		return false;
	form = (Form_pg_proc) GETSTRUCT(row);
	is_plain = function < FirstNormalObjectId && form->prolang == INTERNALlanguageId &&
			   form->provolatile != PROVOLATILE_VOLATILE;
	ReleaseSysCache(row);
	return is_plain;
}

static bool
has_plain_constraints(Oid domain)
{
	ListCell *cell;

	foreach(cell, run_query(psprintf(
					  "WITH RECURSIVE domains (oid) AS (SELECT '%u'::pg_catalog.oid UNION"
					  " SELECT typbasetype FROM pg_catalog.pg_type t, domains"
					  " WHERE t.oid = domains.oid)"
					  " SELECT conbin FROM pg_catalog.pg_constraint, domains"
					  " WHERE contypid = domains.oid AND contypid <> 0 AND contype = 'c'",
					  domain)))
		if (!calls_only_plain_functions(stringToNode(*(char **) lfirst(cell))))
			return false;
	return true;
}

/* Without domains, and of an array's elements. */
static Oid
innermost_type(Node *expression)
{
	Oid type = getBaseType(exprType(expression));

	return type_is_array(type) ? get_element_type(type) : type;
}

/* A function that takes any type, such as to_json, may look for a user's cast. */
static bool
is_plain_call(const FuncExpr *call)
{
	ListCell *cell;

	foreach(cell, call->args)
		if (call->funcid != F_ENUM_CMP && type_is_enum(innermost_type(lfirst(cell))))
			return false;
	return is_plain_function(call->funcid);
}

static bool
is_plain_node(Node *node)
{
	switch (nodeTag(node))
	{
		case T_List:
		case T_CaseWhen:
			return true;
		case T_FuncExpr:
			if (!is_plain_call((FuncExpr *) node))
				return false;
			break;
		case T_OpExpr:
		case T_DistinctExpr:
		case T_NullIfExpr:
			if (!is_plain_function(((OpExpr *) node)->opfuncid))
				return false;
			break;
		case T_ScalarArrayOpExpr:
			if (!is_plain_function(((ScalarArrayOpExpr *) node)->opfuncid))
				return false;
			break;
		case T_ArrayCoerceExpr:
#if PG_VERSION_NUM < 110000
			if (OidIsValid(((ArrayCoerceExpr *) node)->elemfuncid) &&
				!is_plain_function(((ArrayCoerceExpr *) node)->elemfuncid))
				return false;
#endif
			break;
		case T_CoerceToDomain:
			if (!has_plain_constraints(exprType(node)))
				return false;
			break;
#if PG_VERSION_NUM >= 100000
		case T_SQLValueFunction:
#endif
		case T_Var:
		case T_Const:
		case T_BoolExpr:
		case T_NullTest:
		case T_BooleanTest:
		case T_RelabelType:
		case T_CoerceViaIO:
		case T_CoerceToDomainValue:
		case T_CaseExpr:
		case T_CaseTestExpr:
		case T_CoalesceExpr:
		case T_MinMaxExpr:
		case T_ArrayExpr:
			break;
		default:
			return false;
	}
	return is_plain_type(innermost_type(node)) || type_is_enum(innermost_type(node));
}

static bool
has_other_node(Node *node, void *unused)
{
	return node != NULL &&
		   (!is_plain_node(node) || expression_tree_walker(node, has_other_node, NULL));
}

/*
 * Whether it only calls the server's own functions, on types by which those run no query
 * and no user's code.  Its errors can then be caught without a subtransaction.
 */
bool
calls_only_plain_functions(Node *expression)
{
	return !has_other_node((Node *) expression_planner((Expr *) expression), NULL);
}
