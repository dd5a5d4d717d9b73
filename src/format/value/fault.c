/*
 * fault.c
 *		Why bytes could not be decoded, or a record encoded.
 */
#include <stdarg.h>
#include <stdio.h>

#include "format/value/fault.h"

bool
fault_set(Fault *fault, FaultCode code, size_t position, const char *format, ...)
{
	va_list args;

	fault->code = code;
	fault->position = position;
	fault->hint = NULL;
	va_start(args, format);
	(void) vsnprintf(fault->message, sizeof(fault->message), format, args);
	va_end(args);
	return false;
}
