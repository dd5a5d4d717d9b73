/*
 * outcome.c
 *		What staged changes come to, if they are applied to the table one by one.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "connector/outcome.h"
#include "connector/stage.h"
#include "util/sql.h"
#include "util/strings.h"

typedef struct Key Key;

/* A row as one change left it, or as the table has it. */
typedef struct RowState
{
	int64 ordinal;					 /* of the change; 0 for the table's row */
	const char *unchanged;			 /* a ValueFlag for each column, or NULL */
	const struct RowState *previous; /* has those values; NULL if nothing does */
	Key *stored_under; /* where the table has this row; NULL for a new one */
	int64 version;
	bool is_marked; /* as deleted */
} RowState;

struct Key
{
	int64 ordinal; /* of some change that has it */
	bool is_stored;
	int heirs;			   /* the keys that end up with its stored row */
	const RowState *state; /* NULL while no row has it */

	/* Of the last change that was applied to it */
	int64 partition;
	int64 timestamp;
};

typedef struct StagedChange
{
	StagedKind kind;
	Key *key;
	int64 partition;
	int64 timestamp;
	bool is_below_stored;
	RowState state;
} StagedChange;

typedef struct History
{
	const Target *target;
	StagedChange *changes;
	int nchanges;
	Key *keys;
	int nkeys;
	bool drops_delete;
	char *only_key; /* "unchanged" of a change that sets the key and version alone */
} History;

static int64
number_at(uint64 row, HistoryColumn column)
{
	return DatumGetInt64(sql_value(row, column, NULL));
}

static bool
is_true_at(uint64 row, HistoryColumn column)
{
	bool isnull;
	Datum value = sql_value(row, column, &isnull);

	return !isnull && DatumGetBool(value);
}

static Key *
read_key(History *history, uint64 row)
{
	int rank = (int) number_at(row, HISTORY_KEY);
	Key *key = &history->keys[rank - 1];
	RowState *stored;

	history->nkeys = Max(history->nkeys, rank);
	if (key->ordinal != 0)
		return key;
	*key = (Key){number_at(row, HISTORY_ORDINAL), is_true_at(row, HISTORY_IS_STORED),
				 .timestamp = PG_INT64_MIN};
	if (!key->is_stored)
		return key;
	key->state = stored = palloc(sizeof(RowState));
	*stored =
		(RowState){.stored_under = key, .is_marked = is_true_at(row, HISTORY_IS_MARKED)};
	return key;
}

static void
read_history(History *history, const char *query)
{
	SqlSession session;
	int64 last = 0;

	sql_begin(&session);
	sql_command(query);
	MemoryContextSwitchTo(session.caller);
	history->changes = palloc(SPI_processed * sizeof(StagedChange));
	history->keys = palloc0(SPI_processed * sizeof(Key));
	for (uint64 row = 0; row < SPI_processed; row++)
	{
		/* A table with no unique index may have a key twice. */
		if (number_at(row, HISTORY_ORDINAL) == last)
			continue;
		last = number_at(row, HISTORY_ORDINAL);
		history->changes[history->nchanges++] =
			(StagedChange){DatumGetInt32(sql_value(row, HISTORY_KIND, NULL)),
						   read_key(history, row),
						   number_at(row, HISTORY_PARTITION),
						   number_at(row, HISTORY_TIMESTAMP),
						   is_true_at(row, HISTORY_IS_BELOW_STORED),
						   {last, sql_text(row, HISTORY_UNCHANGED),
							.version = number_at(row, HISTORY_VERSION)}};
	}
	sql_end(&session);
}

/* Whether a change is to be applied.  If so, it is noted as its key's latest. */
static bool
take_if_current(const History *history, const StagedChange *change)
{
	Key *key = change->key;
	const RowState *state = key->state;

	if (history->target->version != NULL)
		return state == NULL ||
			   (state->ordinal == 0 ? !change->is_below_stored
									: change->state.version >= state->version);
	if (key->partition != change->partition && key->timestamp > change->timestamp)
		return false;
	key->partition = change->partition;
	key->timestamp = change->timestamp;
	return true;
}

/* Makes a change its key's state, as the next of a row's or as a new row. */
static void
continue_row(StagedChange *change, const RowState *row)
{
	change->state.previous = row;
	change->state.stored_under = row != NULL ? row->stored_under : NULL;
	change->key->state = &change->state;
}

/* "old" is the change before it, if that has the row's old key. */
static void
apply_row(const History *history, StagedChange *change, const StagedChange *old)
{
	const RowState *row = change->key->state;

	if (old != NULL && old->key != change->key && take_if_current(history, old) &&
		old->key->state != NULL && !old->key->state->is_marked)
	{
		row = old->key->state;
		old->key->state = NULL;
	}
	if (!take_if_current(history, change))
		return;
	continue_row(change, row);

	/* A deleted row's values are not those that a message for its key has left out. */
	if (row != NULL && row->is_marked)
		change->state.previous = NULL;
}

/* "next" is the change after it, if that has the row's new key. */
static void
apply_delete(History *history, StagedChange *change, StagedChange *next)
{
	const RowState *row = change->key->state;

	if (!take_if_current(history, change))
	{
		history->drops_delete = true;
		return;
	}
	if (!history->target->marks_deletes)
		change->key->state = NULL;
	else if (row != NULL || history->target->version != NULL)
	{
		/* With no row to mark, one is made, to remember the version. */
		change->state.unchanged = row != NULL ? history->only_key : NULL;
		change->state.is_marked = true;
		continue_row(change, row);
	}

	if (next != NULL && row != NULL && !row->is_marked && take_if_current(history, next))
	{
		next->state.unchanged = history->only_key;
		continue_row(next, row);
	}
}

/* Whether the filter has taken away the row that this change has the old key of. */
static bool
lacks_its_row(const StagedChange *change, const StagedChange *end)
{
	return change->kind == STAGED_OLD_KEY &&
		   (change + 1 == end ||
			change[1].state.ordinal != change->state.ordinal + ORDINAL_STEP);
}

static void
apply_changes(History *history)
{
	StagedChange *first = history->changes;
	StagedChange *end = first + history->nchanges;

	for (StagedChange *change = first; change < end; change++)
		if (change->kind == STAGED_ROW)
			apply_row(history, change,
					  change > first && change[-1].kind == STAGED_OLD_KEY &&
							  !lacks_its_row(change - 1, end)
						  ? change - 1
						  : NULL);
		else if (change->kind == STAGED_DELETE)
			apply_delete(history, change,
						 change + 1 < end && change[1].kind == STAGED_NEW_KEY ? change + 1
																			  : NULL);
		else if (lacks_its_row(change, end) && history->target->applies_deletes)
			apply_delete(history, change, NULL);
}

static void
add_element(StringInfo array, int64 number)
{
	appendStringInfo(array, "%s" INT64_FORMAT, array->len > 0 ? "," : "", number);
}

static bool
keeps_own_row(const Key *key)
{
	return key->state != NULL && key->state->stored_under == key;
}

/* What becomes of the rows that the table has. */
static void
list_key_changes(const History *history, Outcome *outcome)
{
	Key *end = history->keys + history->nkeys;

	for (Key *key = history->keys; key < end; key++)
		if (key->state != NULL && key->state->stored_under != NULL)
			key->state->stored_under->heirs++;

	for (Key *key = history->keys; key < end; key++)
	{
		outcome->stored_keys += key->is_stored;
		if (key->is_stored && !keeps_own_row(key))
			add_element(key->heirs == 0 ? &outcome->deleted_keys : &outcome->vacated_keys,
						key->ordinal);
		outcome->needs_copies |= key->heirs > 1;
		if (key->state == NULL || keeps_own_row(key))
			continue;
		if (key->state->stored_under == NULL)
			outcome->new_rows++;
		else
		{
			add_element(&outcome->old_keys, key->state->stored_under->ordinal);
			add_element(&outcome->new_keys, key->ordinal);
		}
		outcome->reuses_keys |= key->heirs > 0 && key->state->stored_under != NULL;
	}
}

static void
refuse_missing_value(ValueFlag flag, const char *column)
{
	ereport(
		ERROR,
		(errcode(ERRCODE_DATA_EXCEPTION),
		 errmsg("the message leaves out an unchanged value %s",
				flag == VALUE_NOT_FILTERED ? "that the filter reads"
				: flag == VALUE_NOT_MAPPED ? "that the mapping reads beside others"
										   : "of a row that the table does not have"),
		 flag != VALUE_NOT_FILTERED ? err_generic_string(PG_DIAG_COLUMN_NAME, column) : 0,
		 errhint(
			 "Have the source send all values: on PostgreSQL, set REPLICA IDENTITY FULL on its table. To go on past this message, set errors.tolerance to all.")));
}

/*
 * Lists the changes that a row takes its values from.  "sources" gets the number of
 * each column's, and must be -1 throughout.
 */
static int
list_sources(const RowState *newest, int *sources, const List *columns, Outcome *outcome)
{
	int ncolumns = list_length(columns);
	int missing = ncolumns;
	int count = 0;

	for (const RowState *state = newest; state && missing > 0; state = state->previous)
	{
		int before = missing;

		for (int i = 0; i < ncolumns; i++)
		{
			ValueFlag flag =
				state->unchanged != NULL ? (ValueFlag) state->unchanged[i] : VALUE_GIVEN;

			if (sources[i] >= 0 || flag == VALUE_UNCHANGED)
				continue;
			if (flag != VALUE_GIVEN)
				refuse_missing_value(flag, list_nth(columns, i));
			sources[i] = state->ordinal != 0 ? count + 1 : 0;
			missing--;
		}
		if (missing == before || state->ordinal == 0)
			continue;
		add_element(&outcome->changes, state->ordinal);
		add_element(&outcome->rows, newest->ordinal);
		count++;
	}
	return count;
}

static void
list_written_rows(const History *history, Outcome *outcome)
{
	List *paired = history->target->pair->paired;
	int ncolumns = list_length(paired);
	int *sources = palloc(ncolumns * sizeof(int));
	bool *is_older = palloc0(ncolumns * sizeof(bool));

	for (const Key *key = history->keys; key < history->keys + history->nkeys; key++)
	{
		int count;
		int written = 0;

		CHECK_FOR_INTERRUPTS();
		if (key->state == NULL || key->state->ordinal == 0)
			continue;
		add_element(&outcome->written_keys, key->ordinal);
		memset(sources, -1, ncolumns * sizeof(int));
		count = list_sources(key->state, sources, paired, outcome);

		appendStringInfoString(&outcome->sources,
							   outcome->sources.len > 0 ? ",\"" : "\"");
		for (int i = 0; i < ncolumns; i++)
		{
			if (sources[i] < 0)
				refuse_missing_value(VALUE_UNCHANGED, list_nth(paired, i));
			if (sources[i] == 1)
				continue;
			for (; written < i; written++)
				appendStringInfoChar(&outcome->sources, ';');
			appendStringInfo(&outcome->sources, "%d", sources[i]);
			is_older[i] = true;
		}
		appendStringInfoChar(&outcome->sources, '"');
		while (--count > 0)
			appendStringInfoString(&outcome->sources, ",NULL");
	}

	for (int i = 0; i < ncolumns; i++)
		if (is_older[i])
			outcome->older_columns = lappend(outcome->older_columns, list_nth(paired, i));
}

static int64
find_middle(const History *history)
{
	int64 *ordinals = palloc(history->nchanges * sizeof(int64));
	int count = 0;

	for (int i = 0; i < history->nchanges; i++)
		if (history->changes[i].kind == STAGED_OLD_KEY)
			ordinals[count++] = history->changes[i].state.ordinal;
	return count > 1 ? ordinals[count / 2] : 0;
}

static bool
has_unchanged_value(const History *history)
{
	for (int i = 0; i < history->nchanges; i++)
	{
		const StagedChange *change = &history->changes[i];

		if (change->kind == STAGED_ROW && change->state.unchanged != NULL &&
			strchr(change->state.unchanged, VALUE_UNCHANGED) != NULL)
			return true;
	}
	return false;
}

static char *
flags_for_key_only(const Target *target)
{
	StringInfoData flags;
	ListCell *cell;

	initStringInfo(&flags);
	foreach(cell, target->pair->paired)
	{
		bool is_set = list_has_string(target->keys, lfirst(cell)) ||
					  (target->version && strcmp(target->version, lfirst(cell)) == 0);

		appendStringInfoChar(&flags, is_set ? VALUE_GIVEN : VALUE_UNCHANGED);
	}
	return flags.data;
}

Outcome *
empty_outcome(void)
{
	Outcome *outcome = palloc0(sizeof(Outcome));
	StringInfo arrays[] = {&outcome->deleted_keys, &outcome->old_keys,
						   &outcome->new_keys,	   &outcome->vacated_keys,
						   &outcome->changes,	   &outcome->rows,
						   &outcome->sources,	   &outcome->written_keys};

	for (int i = 0; i < lengthof(arrays); i++)
		initStringInfo(arrays[i]);
	return outcome;
}

/* Fails if a row would end with a value that neither a message nor the table has. */
Outcome *
work_out_outcome(const Target *target, const char *history_query)
{
	History history = {target, .only_key = flags_for_key_only(target)};
	Outcome *outcome = empty_outcome();

	read_history(&history, history_query);
	apply_changes(&history);
	list_key_changes(&history, outcome);
	outcome->drops_delete = history.drops_delete;
	outcome->has_unchanged_value = has_unchanged_value(&history);
	outcome->middle = find_middle(&history);
	list_written_rows(&history, outcome);
	return outcome;
}
