/*
 * cure.h
 *		Hints for a message that is not what its table says.  Each may be NULL.
 */
#ifndef KAFKA_FDW_CURE_H
#define KAFKA_FDW_CURE_H

#include "format/value/fault.h"
#include "option/option.h"
#include "row/framing.h"

#define CSV_HEADER_HINT "If each message begins with a header, set csv_header to 'true'."

#define ENCODING_HINT                                                                    \
	"If it is text, but not UTF-8, set the table's encoding, such as 'WIN1251' or 'LATIN1'. For binary messages try format 'avro', 'protobuf' or 'raw'."

/* For a malformed message: the framing that explains the fault, or else a cure. */
extern const Framing *framing_for_fault(const TableOptions *options, Bytes value,
										const Fault *fault);
extern const char *cure_for_fault(const TableOptions *options, Bytes value,
								  const Fault *fault);

/* For a value that a column cannot take, where the whole message is the cause. */
extern const char *cure_for_value(const TableOptions *options, Bytes value,
								  const char *column);

#endif
