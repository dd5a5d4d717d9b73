/*
 * publish.c
 *		Sends a query's rows to a Kafka table's topic, in the query's order.
 *
 * Greenplum spreads an INSERT's rows over its segments at random.  So we run the query
 * by itself, and do to each row what an INSERT would, in this one process.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/plancache.h"

#include "compat/query.h"
#include "fdw/fdw.h"
#include "fdw/publish.h"
#include "kafka/producer.h"
#include "row/write/writer.h"
#include "util/assign.h"
#include "util/progress.h"
#include "util/sql.h"

/* Where one of a message's values comes from. */
typedef struct Origin
{
	int index;			   /* among the query's columns, if it is one as it stands */
	ExprState *expression; /* or else a cast or a default */
} Origin;

typedef struct Publisher
{
	const TableOptions *options;
	ServerOptions *server;
	EState *estate;
	ResourceOwner owner;
	RowWriter *writer;
	Producer *producer; /* from the first row on */
	Progress progress;
	int64 sent;

	/* For the table's columns, and then for the key's fields */
	int nvalues;
	Origin *origins;
	Datum *values;
	bool *nulls;
} Publisher;

/* What a table has that only an INSERT can honour, such as "a trigger"; or NULL. */
const char *
publish_obstacle(Oid table)
{
	Relation rel = table_open(table, NoLock);
	const TriggerDesc *triggers = rel->trigdesc;
	const char *obstacle = NULL;

	if (triggers != NULL &&
		(triggers->trig_insert_before_row || triggers->trig_insert_after_row ||
		 triggers->trig_insert_before_statement || triggers->trig_insert_after_statement))
		obstacle = "a trigger on INSERT";
	else if (has_generated_column(rel))
		obstacle = "a generated column";
	table_close(rel, NoLock);
	return obstacle;
}

void
refuse_publishing(Oid table)
{
	ereport(ERROR,
			(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			 errmsg("permission denied for foreign table %s", get_rel_name(table)),
			 errhint("Publishing needs INSERT on each column that the query fills.")));
}

/* Returns the TargetEntries that are its columns. */
static List *
query_columns(const CachedPlanSource *statement)
{
	const Query *query =
		list_length(statement->query_list) == 1 ? linitial(statement->query_list) : NULL;
	List *columns = NIL;
	ListCell *cell;

	if (query == NULL || query->commandType != CMD_SELECT || query->utilityStmt != NULL ||
		statement->resultDesc == NULL)
		return NIL;
	foreach(cell, query->targetList)
		if (!((TargetEntry *) lfirst(cell))->resjunk)
			columns = lappend(columns, lfirst(cell));
	return columns;
}

/* Before PostgreSQL 10 a bare literal has no type.  Since then it is text. */
static Node *
column_value(TargetEntry *column)
{
	Var *value = makeVarFromTargetEntry(1, column);
	CoerceViaIO *text = makeNode(CoerceViaIO);

	if (value->vartype != UNKNOWNOID)
		return (Node *) value;
	text->arg = (Expr *) value;
	text->resulttype = TEXTOID;
	text->location = -1;
	return (Node *) text;
}

static Origin
origin_of(Publisher *publisher, Node *value)
{
	if (IsA(value, Var))
		return (Origin){((Var *) value)->varattno - 1};
	assign_expr_collations(NULL, value);
	return (Origin){.expression = ExecPrepareExpr((Expr *) value, publisher->estate)};
}

/* Puts a value into "values", at the index of the table's column of the same name. */
static void
pair_column(Relation rel, TargetEntry *column, Node **values)
{
	Oid table = RelationGetRelid(rel);
	const char *name = column->resname != NULL ? column->resname : "?column?";
	AttrNumber number = get_attnum(table, name);
	Node *value = column_value(column);
	Form_pg_attribute attribute;

	if (number <= 0)
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_COLUMN),
				 errmsg("the query's column \"%s\" is not in Kafka table \"%s\"", name,
						RelationGetRelationName(rel)),
				 errhint("Columns pair by name. Rename it with AS, or leave it out.")));
	if (values[number - 1] != NULL)
		ereport(ERROR, (errcode(ERRCODE_DUPLICATE_COLUMN),
						errmsg("the query has more than one column \"%s\"", name)));
	if (pg_class_aclcheck(table, GetUserId(), ACL_INSERT) != ACLCHECK_OK &&
		pg_attribute_aclcheck(table, number, GetUserId(), ACL_INSERT) != ACLCHECK_OK)
		refuse_publishing(table);
	attribute = TupleDescAttr(RelationGetDescr(rel), number - 1);

	/* An INSERT would give a bare literal, such as NULL, its column's type. */
	if (IsA(column->expr, Const) && exprType(value) == TEXTOID &&
		TypeCategory(attribute->atttypid) != TYPCATEGORY_STRING)
		value = coerce_to_target_type(NULL, value, TEXTOID, attribute->atttypid, -1,
									  COERCION_EXPLICIT, COERCE_IMPLICIT_CAST, -1);
	values[number - 1] = assign_to(attribute, value);
}

static void
plan_values(Publisher *publisher, Relation rel, const List *columns, int nkey_fields)
{
	int ncolumns = RelationGetNumberOfAttributes(rel);
	int npaired = list_length(columns) - nkey_fields;
	Node **values = palloc0((ncolumns + nkey_fields) * sizeof(Node *));
	List *key_fields = NIL;
	ListCell *cell;

	foreach(cell, columns)
	{
		TargetEntry *column = lfirst(cell);
		Node *value = column_value(column);
		KeyField *field;

		if (column->resno <= npaired)
		{
			pair_column(rel, column, values);
			continue;
		}
		values[ncolumns + list_length(key_fields)] = value;
		field = palloc(sizeof(KeyField));
		*field = (KeyField){column->resname, exprType(value), exprTypmod(value)};
		key_fields = lappend(key_fields, field);
	}

	publisher->nvalues = ncolumns + nkey_fields;
	publisher->origins = palloc(publisher->nvalues * sizeof(Origin));
	publisher->values = palloc(publisher->nvalues * sizeof(Datum));
	publisher->nulls = palloc(publisher->nvalues * sizeof(bool));
	for (int i = 0; i < publisher->nvalues; i++)
		publisher->origins[i] =
			origin_of(publisher, values[i] != NULL ? values[i] : default_value(rel, i));
	publisher->writer =
		row_writer_create(rel, publisher->server, publisher->options, key_fields);
}

static void
send_row(TupleTableSlot *row, void *arg)
{
	Publisher *publisher = arg;
	ExprContext *context = GetPerTupleExprContext(publisher->estate);
	MemoryContext caller = CurrentMemoryContext;
	Message message;

	if (unlikely(publisher->producer == NULL))
	{
		MemoryContextSwitchTo(publisher->estate->es_query_cxt);
		publisher->producer =
			producer_open(publisher->server, publisher->options, publisher->owner);
		MemoryContextSwitchTo(caller);
	}

	slot_getallattrs(row);
	ResetExprContext(context);
	MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
	context->ecxt_scantuple = row;
	for (int i = 0; i < publisher->nvalues; i++)
	{
		const Origin *origin = &publisher->origins[i];

		if (origin->expression != NULL)
			publisher->values[i] = ExecEvalExprSwitchContext(origin->expression, context,
															 &publisher->nulls[i]);
		else
		{
			publisher->values[i] = slot_values(row)[origin->index];
			publisher->nulls[i] = slot_nulls(row)[origin->index];
		}
	}
	row_writer_encode(publisher->writer, publisher->values, publisher->nulls, &message);
	producer_send(publisher->producer, &message);
	progress_count(&publisher->progress, message.key.len + message.value.len);
	publisher->sent++;
	MemoryContextSwitchTo(caller);
}

static void
check_table(Relation rel)
{
	Oid table = RelationGetRelid(rel);
	const char *obstacle = publish_obstacle(table);

	PreventCommandIfReadOnly("kafka.publish()");
	mpp_check_table(table);
	if (obstacle != NULL)
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("cannot publish to Kafka table \"%s\", which has %s",
							   RelationGetRelationName(rel), obstacle),
						errhint("Use INSERT, or another Kafka table for the topic.")));
}

/*
 * Runs with the current role's rights.  Returns the number of rows, once Kafka has
 * acknowledged them all.
 */
int64
publish(const PublishRequest *request)
{
	Relation rel = table_open(request->table, NoLock);
	Publisher publisher = {request->options, .owner = CurrentResourceOwner};
	SqlSession session;
	SPIPlanPtr prepared;
	List *statements;
	List *columns;
	CachedPlan *plan;
	bool is_pushed;

	check_table(rel);
	sql_begin(&session);
	prepared = SPI_prepare(request->query, 0, NULL);
	statements = SPI_plan_get_plan_sources(prepared);
	columns = list_length(statements) == 1 ? query_columns(linitial(statements)) : NIL;
	if (columns == NIL)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("the query to publish must be one SELECT, with some columns")));

	/* Defaults and the query may call functions that use SPI themselves. */
	is_pushed = SPI_push_conditional();
	publisher.estate = CreateExecutorState();
	publisher.server =
		get_server_options(GetForeignTable(request->table)->serverid, GetUserId());
	plan_values(&publisher, rel, columns, request->nkey_fields);
	plan = SPI_plan_get_cached_plan(prepared);

	if (publisher.options->transactional)
		note_transactional_write();
	publisher.progress = progress_begin(publisher.options->topic);
	run_plan_as_write(linitial(plan->stmt_list), request->query, send_row, &publisher);
	if (publisher.producer != NULL)
		producer_close(publisher.producer);
	progress_end(&publisher.progress);

	FreeExecutorState(publisher.estate);
	SPI_pop_conditional(is_pushed);
	(void) is_pushed; /* newer servers have no use for it */
	sql_end(&session);
	table_close(rel, NoLock);
	return publisher.sent;
}
