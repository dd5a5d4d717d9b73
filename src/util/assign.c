/*
 * assign.c
 *		The expressions by which an INSERT fills a table's columns.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "rewrite/rewriteHandler.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "compat/executor.h"
#include "util/assign.h"

Node *
assign_to(Form_pg_attribute attribute, Node *value)
{
	Node *result = coerce_to_target_type(NULL, value, exprType(value),
										 attribute->atttypid, attribute->atttypmod,
										 COERCION_ASSIGNMENT, COERCE_IMPLICIT_CAST, -1);

	if (result == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_DATATYPE_MISMATCH),
				 errmsg("column \"%s\" is of type %s, but the query gives %s",
						NameStr(attribute->attname), format_type_be(attribute->atttypid),
						format_type_be(exprType(value))),
				 errhint("Cast it in the query.")));
	return result;
}

/* The NULL is cast too, for a domain to refuse it. */
Node *
default_value(Relation rel, int index)
{
	Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(rel), index);
	Node *value;

	if (attribute->attisdropped)
		return (Node *) makeNullConst(INT4OID, -1, InvalidOid);
	value = build_column_default(rel, index + 1);
	if (value != NULL)
		return value;
	return assign_to(attribute, (Node *) makeNullConst(getBaseType(attribute->atttypid),
													   -1, attribute->attcollation));
}

/* A generated column's default is its expression, over the other columns. */
bool
has_generated_column(Relation rel)
{
	for (int i = 0; i < RelationGetNumberOfAttributes(rel); i++)
		if (TupleDescAttr(RelationGetDescr(rel), i)->atthasdef &&
			contain_var_clause(build_column_default(rel, i + 1)))
			return true;
	return false;
}
