/*
 * role.c
 *		Who may use what a role owns.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "compat/catalog.h"
#include "util/role.h"
#include "util/sql.h"

SQL_FUNCTION(kafka_fdw_may_act_as);

/*
 * Whether the user could SET ROLE to the role, and so gains nothing by running its
 * connectors.  Only a superuser may act as a role that no longer exists.
 */
bool
may_act_as(Oid user, const char *role)
{
	Oid roleid = get_role_oid(role, true);

	return OidIsValid(roleid) ? member_can_set_role(user, roleid) : superuser_arg(user);
}

Datum
kafka_fdw_may_act_as(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(may_act_as(GetUserId(), PG_GETARG_STRING(0)));
}
