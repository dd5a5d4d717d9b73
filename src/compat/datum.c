/*
 * datum.c
 *		What differs between server versions in making and reading values.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/heapam.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/pg_constraint.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"

#ifdef GP_VERSION_NUM
#include "cdb/cdbvars.h"
#endif

#include "compat/datum.h"

bool
can_begin_subtransaction(void)
{
#ifdef GP_VERSION_NUM
	/* The coordinator would have to tell segments that are busy. */
	if (Gp_role == GP_ROLE_DISPATCH)
		return false;
#endif
#if PG_VERSION_NUM >= 90500 && PG_VERSION_NUM < 170000
	return !IsInParallelMode();
#else
	return true;
#endif
}

List *
get_domain_checks(Oid domain)
{
	Relation constraints = relation_open(ConstraintRelationId, AccessShareLock);
	List *checks = NIL;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, Anum_pg_constraint_contypid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(domain));
	scan = systable_beginscan(constraints, ConstraintTypidIndexId, true, NULL, 1, &key);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		bool isnull;
		Datum check = heap_getattr(tuple, Anum_pg_constraint_conbin,
								   RelationGetDescr(constraints), &isnull);

		if (!isnull)
			checks = lappend(checks, stringToNode(TextDatumGetCString(check)));
	}
	systable_endscan(scan);
	relation_close(constraints, AccessShareLock);
	return checks;
}
