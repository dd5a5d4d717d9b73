/*
 * version.c
 *		Keeps a library from working with SQL objects of another version.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/heapam.h"
#include "access/xact.h"
#include "catalog/pg_extension.h"
#include "commands/extension.h"
#include "utils/builtins.h"
#include "utils/rel.h"

#include "compat/compat.h"
#include "util/version.h"

/* NULL if the database does not have the extension.  Gives its row's xmin too. */
static char *
version_in_database(TransactionId *set_by)
{
	Relation extensions = relation_open(ExtensionRelationId, AccessShareLock);
	SysScanDesc scan = systable_beginscan(extensions, InvalidOid, false, NULL, 0, NULL);
	char *version = NULL;
	HeapTuple tuple;

	while (version == NULL && HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		bool isnull;

		*set_by = HeapTupleHeaderGetXmin(tuple->t_data);
		if (namestrcmp(&((Form_pg_extension) GETSTRUCT(tuple))->extname, "kafka_fdw") ==
			0)
			version =
				TextDatumGetCString(heap_getattr(tuple, Anum_pg_extension_extversion,
												 RelationGetDescr(extensions), &isnull));
	}
	systable_endscan(scan);
	relation_close(extensions, AccessShareLock);
	return version;
}

/* Whether this transaction has created or updated the extension. */
bool
extension_is_uncommitted(void)
{
	TransactionId set_by;

	return version_in_database(&set_by) != NULL &&
		   TransactionIdIsCurrentTransactionId(set_by);
}

/* Nothing is cached: another session may update the extension at any time. */
void
check_extension_version(void)
{
	TransactionId set_by;
	const char *version = version_in_database(&set_by);

	if (creating_extension || version == NULL || strcmp(version, KAFKA_FDW_VERSION) == 0)
		return;
	ereport(
		ERROR,
		(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		 errmsg(
			 "the loaded kafka_fdw library is version %s, but the extension in this database is version %s",
			 KAFKA_FDW_VERSION, version),
		 strverscmp(KAFKA_FDW_VERSION, version) > 0
			 ? errhint("Run ALTER EXTENSION kafka_fdw UPDATE.")
			 : errhint(
				   "Install kafka_fdw %s on every host, then reconnect. kafka.check() shows what each host has loaded.",
				   version)));
}
