/*
 * explain.c
 *		Lists the statements that a connector's batch would run.
 */
#include "postgres.h"

#include "funcapi.h"

#include "compat/compat.h"
#include "connector/after_batch.h"
#include "connector/call.h"
#include "connector/direct.h"
#include "connector/owner.h"
#include "connector/plain.h"
#include "connector/source.h"
#include "connector/statements.h"
#include "util/sql.h"

typedef struct Explanation
{
	Connector *connector;
	List *statements;
} Explanation;

SQL_FUNCTION(kafka_fdw_explain_connector);

/* "when" is a remark on a statement that not every batch runs. */
static void
add(Explanation *explanation, const char *when, const char *statement)
{
	if (statement != NULL)
		explanation->statements = lappend(
			explanation->statements,
			when != NULL ? psprintf("/* %s */ %s", when, statement) : (char *) statement);
}

static void
add_insert(Explanation *explanation, const TopicPlan *plan)
{
	Target direct = plan->target;

	direct.is_direct = may_write_directly(plan);
	add(explanation, NULL, insert_sql(&direct, all_messages));
	if (direct.is_direct)
		add(explanation, "if a message is bad or refused, in place of the last",
			insert_sql(&plan->target, all_messages));
}

/* In the order of upsert.c.  Lists of changes, which a batch works out, are empty. */
static void
add_upsert(Explanation *explanation, const TopicPlan *plan)
{
	const Target *target = &plan->target;
	const Outcome *outcome = target->version != NULL ? empty_outcome() : NULL;
	Target direct = *target;

	direct.is_direct = may_write_directly(plan);
	if (direct.is_direct)
		add(explanation,
			"after a full batch of distinct rows, and if it succeeds, in place of all else",
			on_conflict_sql(&direct, all_messages, true));
	if (may_use_on_conflict(target))
	{
		add(explanation, NULL, are_distinct_rows_sql(target, all_messages));
		add(explanation, "if so, and if it succeeds, in place of the other writes",
			on_conflict_sql(target, all_messages, true));
	}
	add(explanation, NULL, survey_sql(target, all_messages));
	if (outcome != NULL)
		add(explanation, NULL, history_sql(target, all_messages));
	if (target->applies_deletes && !target->marks_deletes)
		add(explanation, "if there are deletes",
			delete_sql(target, all_messages, outcome != NULL ? "" : NULL));
	if (may_use_on_conflict(target))
		add(explanation, "if this succeeds, in place of the UPDATE and INSERT below",
			on_conflict_sql(target, all_messages, false));
	add(explanation, NULL, insert_moved_sql(target, all_messages, outcome));
	if (insert_moved_sql(target, all_messages, outcome) != NULL)
		add(explanation, "if rows have moved",
			delete_moved_sql(target, all_messages, outcome));
	add(explanation, NULL, update_sql(target, all_messages, outcome));
	add(explanation, NULL, insert_new_sql(target, all_messages, outcome));
	if (!target->keeps_rows)
		return;
	add(explanation, NULL, written_keys_sql(target, all_messages, outcome));
	add(explanation, NULL, written_rows_sql(target));
}

static void
add_topic(const Preview *preview, void *arg)
{
	Explanation *explanation = arg;
	const Config *config = &explanation->connector->config;
	const Target *target = &preview->plan->target;

	explanation->statements =
		list_concat(explanation->statements, list_copy(preview->ddl));
	if (!preview->has_statements)
	{
		add(explanation, NULL,
			psprintf(
				"/* topic \"%s\": the rest is known once a batch has settled its columns and key */",
				preview->plan->record->topic));
		return;
	}

	if (saves_mapped_rows(target))
		add(explanation, NULL, mapped_rows_sql(target, all_messages));
	if (target->keys != NIL)
		add_upsert(explanation, preview->plan);
	else
		add_insert(explanation, preview->plan);
	explanation->statements =
		list_concat(explanation->statements, after_batch_statements(target, config));
}

static void
explain(void *arg)
{
	Explanation *explanation = arg;
	Sink *sink;

	if (!connector_is_sink(explanation->connector))
	{
		explanation->statements = source_statements(explanation->connector);
		return;
	}
	sink = open_sink(explanation->connector);
	for (int i = 0; i < sink->ntopics; i++)
		preview_topic(sink, sink->topics[i], true, add_topic, explanation);
}

/* It changes nothing, and needs no broker. */
Datum
kafka_fdw_explain_connector(PG_FUNCTION_ARGS)
{
	FuncCallContext *call =
		SRF_IS_FIRSTCALL() ? SRF_FIRSTCALL_INIT() : SRF_PERCALL_SETUP();
	char *statement;

	if (call->call_cntr == 0)
	{
		MemoryContext caller = MemoryContextSwitchTo(call->multi_call_memory_ctx);
		Explanation explanation = {connector_find(connector_name_argument(fcinfo))};

		run_as_owner(explanation.connector, explain, &explanation);
		call->user_fctx = explanation.statements;
		MemoryContextSwitchTo(caller);
	}
	if ((int) call->call_cntr == list_length(call->user_fctx))
		SRF_RETURN_DONE(call);
	statement = list_nth(call->user_fctx, (int) call->call_cntr);
	SRF_RETURN_NEXT(call, CStringGetTextDatum(statement));
}
