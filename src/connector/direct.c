/*
 * direct.c
 *		Writes a batch as it is read, with no stage.
 *
 * Most batches of an insert sink have no bad message, and one INSERT ... SELECT loads
 * them.  At the first sign of anything else that is rolled back, and the same messages
 * are read again into the stage.  So all that is said of bad messages is said there.
 *
 * An upsert's batch can be loaded so too, by ON CONFLICT, if it has only whole rows with
 * distinct keys.  A snapshot does, but most batches of changes do not.  So that is tried
 * only after a full batch of such rows.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "parser/parse_coerce.h"
#include "utils/lsyscache.h"

#include "compat/catalog.h"
#include "connector/after_batch.h"
#include "connector/apply.h"
#include "connector/direct.h"
#include "connector/direct_scan.h"
#include "connector/plain.h"
#include "connector/refusal.h"
#include "util/guard.h"
#include "util/sql.h"
#include "util/strings.h"

typedef struct DirectWrite
{
	Target target;
	TopicFetch *fetch;
	DirectRequest request;
	StageResult result;
	int64 rows;
} DirectWrite;

/* The OIDs of the tables whose next upserts in this session are likely to be distinct. */
static List *distinct_tables = NIL;

/* Nothing enforces them, but the planner would drop a test that they seem to settle. */
static bool
has_constraints(Oid relid)
{
	Relation table = relation_open(relid, AccessShareLock);
	bool has_any = RelationGetDescr(table)->constr != NULL;

	relation_close(table, AccessShareLock);
	return has_any;
}

/*
 * The scan refuses a NULL key before it is cast.  But a cast may give NULL, and SQL takes
 * a row of NULLs for one.
 */
static bool
keeps_keys_not_null(const Target *target)
{
	ListCell *cell;

	foreach(cell, target->keys)
	{
		Oid from =
			getBaseType(column_named(target->pair->foreign_columns, lfirst(cell))->type);
		Oid to =
			getBaseType(column_named(target->pair->table_columns, lfirst(cell))->type);
		char category = TypeCategory(from);

		if (type_is_rowtype(to) || (from != to && (Max(from, to) >= FirstNormalObjectId ||
												   (category != TYPCATEGORY_NUMERIC &&
													category != TYPCATEGORY_STRING))))
			return false;
	}
	return true;
}

/* With no column to update, ON CONFLICT would not fail on a key that comes twice. */
static bool
may_upsert_directly(const Target *target)
{
	return target->keys != NIL &&
		   list_length(target->keys) < list_length(target->pair->paired) &&
		   target->source == target->pair && !target->keeps_rows &&
		   keeps_keys_not_null(target) && may_use_on_conflict(target);
}

bool
may_write_directly(const TopicPlan *plan)
{
	const TablePair *pair = plan->pair;

	if (!OidIsValid(pair->foreign_table) || !OidIsValid(pair->table))
		return false;
	if (config_is(&plan->sink->connector->config, "insert.mode", "upsert"))
		return may_upsert_directly(&plan->target);
	return is_plain_insert(&plan->target) &&
		   (plan->source == pair || !has_constraints(pair->foreign_table));
}

bool
should_write_directly(const TopicPlan *plan)
{
	return (plan->target.keys == NIL ||
			list_member_oid(distinct_tables, plan->pair->table)) &&
		   may_write_directly(plan);
}

/* A wrong guess costs only time. */
void
expect_distinct_rows(const Target *target, bool expects)
{
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	distinct_tables = expects
						  ? list_append_unique_oid(distinct_tables, target->pair->table)
						  : list_delete_oid(distinct_tables, target->pair->table);
	MemoryContextSwitchTo(caller);
}

/* The readers' reports, as rows of text.  Taking them removes their files. */
static List *
take_results(const ScanId *id)
{
	List *results = NIL;
	SqlSession session;
	List *rows;
	ListCell *cell;

	sql_begin_privileged(&session);
	rows = sql_rows_everywhere(&session,
							   psprintf("SELECT kafka._take_reports('" INT64_FORMAT
										"', '%d', '%u', '0')",
										id->session_start, id->session_pid, id->serial));
	sql_end(&session);
	foreach(cell, rows)
	{
		Bytes report = parse_bytea(*(char **) lfirst(cell));

		if (report.len > 0)
			results =
				lappend(results, parse_stage_result(pnstrdup(report.data, report.len)));
	}
	return results;
}

static void
write_batch(void *arg)
{
	DirectWrite *direct = arg;
	const StageRequest *request = direct->request.request;

	begin_keeping_rows(&direct->target);
	offer_direct_request(&direct->request);
	direct->rows = write_messages(&direct->target, all_messages);

	if (!topic_fetch_add_results(direct->fetch, request,
								 take_results(&direct->request.id), &direct->result) ||
		!topic_fetch_is_reported(direct->fetch) ||
		!layouts_equal(direct->result.layout, request->layout))
		require_stage();
}

/*
 * For a fetch with work, if may_write_directly.  Returns false, with nothing changed, if
 * the batch must be staged.  Otherwise the fetch knows what was read, as after
 * topic_fetch_stage.
 */
bool
try_direct_write(const TopicPlan *plan, TopicFetch *fetch, StageResult *result,
				 int64 *rows)
{
	StageRequest request = plan->request;
	DirectWrite direct = {plan->target, fetch, {&request}, empty_stage_result(&request)};
	ErrorData *error;

	request.is_tolerant = false;
	direct.target.is_direct = true;
	direct.request.read_request = topic_fetch_restart(fetch, request.pair);
	direct.request.id = new_scan_id();

	error = run_in_subtransaction(write_batch, &direct);
	offer_direct_request(NULL);
	if (error == NULL)
	{
		*result = direct.result;
		*rows = direct.rows;
		return true;
	}
	if (would_fail_again(error->sqlerrcode))
		ReThrowError(error);
	(void) take_results(&direct.request.id);
	return false;
}
