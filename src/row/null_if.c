/*
 * null_if.c
 *		The null_if option, judged alike for reading and for writing.
 */
#include "postgres.h"

#include "format/json/json.h"
#include "format/text/number.h"
#include "row/column.h"
#include "row/null_if.h"
#include "util/encoding.h"

NullIf
plan_null_if(const ColumnOptions *options, Oid type)
{
	NullIf null_if = {{NULL, 0}};
	Scientific number;

	if (options->null_if == NULL)
		return null_if;
	null_if.text = to_utf8(bytes_of(options->null_if));
	null_if.is_number = (is_number_type(type) ||
						 (options->epoch != EPOCH_UNSET && is_epoch_type(type))) &&
						parse_scientific(null_if.text, &number);
	return null_if;
}

bool
is_null_text(const NullIf *null_if, const Variant *value, Arena *scratch)
{
	Bytes text = value->bytes;

	if (null_if->text.data == NULL || value->kind == VALUE_NULL ||
		value->kind == VALUE_INVALID)
		return false;
	if (value->kind == VALUE_BYTES && bytes_equal(text, null_if->text))
		return true;

	if (variant_is_nested(value) && text.data == NULL)
	{
		ByteBuf out = {.arena = scratch};

		/* Each value takes at least a character. */
		if (value->count > null_if->text.len || json_print(&out, value) != NULL)
			return false;
		text = buf_bytes(&out);
	}
	else if (null_if->is_number && variant_is_enum(value))
		text = variant_text(&(Variant){.kind = VALUE_INT, .integer = value->integer},
							scratch);
	else if (value->escaped && !json_unescape(value->bytes, scratch, &text))
		return false;
	else if (!variant_is_textual(value) && !variant_is_nested(value))
		text = variant_text(value, scratch);
	return bytes_equal(text, null_if->text) ||
		   (null_if->is_number && numbers_equal(text, null_if->text));
}
