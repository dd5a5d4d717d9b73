/*
 * text.c
 *		A value's text, and the way from there through a type's input function.
 */
#include "postgres.h"

#include "compat/datum.h"
#include "format/json/json.h"
#include "row/convert/convert.h"
#include "util/encoding.h"

/* What an input function was given */
typedef struct Input
{
	const Converter *converter;
	const Variant *value;
	Bytes text;
} Input;

void
refuse_half_surrogate(Conversion *conversion)
{
	unconvertible(&conversion->place, ERRCODE_INVALID_TEXT_REPRESENTATION,
				  "a string has half of a Unicode surrogate pair",
				  "A json column can take the value as it is.");
}

Bytes
apply_nul_chars(Conversion *conversion, Bytes text)
{
	NulChars action = conversion->place.options->nul_chars;
	ByteBuf out = {.arena = conversion->scratch};

	if (memchr(text.data, '\0', text.len) == NULL)
		return text;
	if (action == NUL_FAIL)
		unconvertible(&conversion->place, ERRCODE_UNTRANSLATABLE_CHARACTER,
					  "text cannot hold the character \\u0000",
					  "Set the table's nul_chars option to 'strip' or 'replace'.");

	for (size_t i = 0; i < text.len; i++)
	{
		if (text.data[i] != '\0')
			buf_add_char(&out, text.data[i]);
		else if (action == NUL_REPLACE)
			buf_add_string(&out, replacement_character());
	}
	return buf_bytes(&out);
}

Bytes
make_text(Conversion *conversion, const Variant *value)
{
	ByteBuf out = {.arena = conversion->scratch};
	const Variant *invalid;
	Bytes text = value->bytes;

	if (variant_is_textual(value))
	{
		if (value->escaped && !json_unescape(value->bytes, conversion->scratch, &text))
			refuse_half_surrogate(conversion);
		return apply_nul_chars(conversion, text);
	}
	if (!variant_is_nested(value) && value->kind != VALUE_INVALID)
		return variant_text(value, conversion->scratch);
	if (variant_is_nested(value) && text.data != NULL)
		return text;

	invalid = json_print(&out, value);
	if (invalid != NULL)
		unconvertible(&conversion->place, ERRCODE_DATA_EXCEPTION,
					  excerpt(invalid->bytes, conversion->scratch), NULL);
	return buf_bytes(&out);
}

/* An error context callback, so that a value that converts pays for no hint. */
static void
add_hint(void *arg)
{
	const Input *input = arg;
	const Converter *converter = input->converter;
	const char *hint;

	if (ERRCODE_TO_CATEGORY(geterrcode()) != ERRCODE_DATA_EXCEPTION ||
		is_typed_time(input->value))
		return;
	hint = conversion_hint(converter->type, converter->parts != NULL,
						   variant_is_nested(input->value), input->text,
						   converter->conversion->scratch);
	if (hint != NULL)
		errhint("%s", hint);
}

Datum
call_input(Converter *converter, const Variant *value, Oid parameter, int32 typmod)
{
	Input input = {converter, value, value_text(converter->conversion, value)};
	char *text = server_string(input.text);
	ErrorContextCallback context = {
		.previous = error_context_stack, .callback = add_hint, .arg = &input};
	Datum result;

	error_context_stack = &context;
	result = call_input_function(&converter->input, text, parameter, typmod);
	error_context_stack = context.previous;
	return result;
}

Datum
convert_by_input(Converter *converter, const Variant *value)
{
	return call_input(converter, value, converter->input_param, converter->typmod);
}
