/*
 * place.c
 *		Where a column's value goes in the record that is written.
 */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "row/write/place.h"

static void
refuse_path(const TableColumn *column)
{
	ereport(
		ERROR,
		(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		 errmsg("cannot write column \"%s\"", column->name),
		 errdetail("Its path is the whole message, or overlaps another column's."),
		 errhint("Write through a table in which each column has a place of its own.")));
}

/* Finds or adds the child that a step leads to; an array is padded with NULLs. */
static Variant *
place_child(Variant *parent, const PathStep *step, Arena *plan)
{
	Variant *child = step->key.data ? variant_member(parent, step->key)
									: variant_element(parent, step->index);
	Variant *last = parent->first;

	if (child != NULL)
		return child;
	while (last != NULL && last->next != NULL)
		last = last->next;
	do
		last = variant_append(parent, last, plan);
	while (step->key.data == NULL && parent->count <= step->index);
	last->name = step->key;
	return last;
}

Variant *
place_column(Variant *record, const TableColumn *column, Arena *plan)
{
	Variant *node = record;

	for (const PathStep *step = column->path; step != NULL; step = step->next)
	{
		ValueKind kind = step->key.data ? VALUE_OBJECT : VALUE_ARRAY;

		if (node->kind != VALUE_NULL && node->kind != kind)
			refuse_path(column);
		node->kind = kind;
		node = place_child(node, step, plan);
	}
	if (node->kind != VALUE_NULL)
		refuse_path(column);

	/* Any kind marks the leaf as taken, until the first row sets it. */
	node->kind = VALUE_BOOL;
	return node;
}

bool
is_inside_document(const TableColumn *column, const List *columns)
{
	ListCell *cell;

	foreach(cell, columns)
	{
		const TableColumn *outer = lfirst(cell);

		if (column->role == ROLE_PAYLOAD && outer->role == ROLE_PAYLOAD &&
			(outer->type == JSONOID || outer->type == JSONBOID) &&
			path_is_inside(column->path, outer->path))
			return true;
	}
	return false;
}
