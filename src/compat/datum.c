/*
 * datum.c
 *		What differs between server versions in making and reading values.
 */
#include "postgres.h"

#if PG_VERSION_NUM >= 160000
#include "nodes/miscnodes.h"
#endif

#include "compat/datum.h"

/*
 * Calls a type's input function.  Where that can return its error, it does, and
 * so leaves nothing half done when the error is raised here and caught above.
 */
Datum
call_input_function(FmgrInfo *input, char *text, Oid parameter, int32 typmod)
{
#if PG_VERSION_NUM >= 160000
	ErrorSaveContext saved = {.type = T_ErrorSaveContext, .details_wanted = true};
	Datum result;

	if (!InputFunctionCallSafe(input, text, parameter, typmod, (Node *) &saved, &result))
	{
		saved.error_data->elevel = ERROR;
		ThrowErrorData(saved.error_data);
	}
	return result;
#else
	return InputFunctionCall(input, text, parameter, typmod);
#endif
}
