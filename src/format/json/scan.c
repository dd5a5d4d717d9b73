/*
 * scan.c
 *		A validating JSON scanner that keeps only what is wanted.
 *
 * UTF-8 is checked for the whole message first, so only ASCII matters here.
 * The scanning functions take the position of something and return the one
 * after it, or NULL once they have set the fault.
 */
#include <math.h>

#include "format/json/json.h"

#include "format/text/binary.h"
#include "format/text/unicode.h"

#define ALWAYS_INLINE inline __attribute__((always_inline))

/* Keys at later places in a record share the last guess. */
#define MAX_GUESSES 1024

typedef struct Scanner
{
	const char *start;
	const char *end;
	Arena *arena;
	Fault *fault;
} Scanner;

typedef struct JsonDecoder
{
	Decoder base;
	bool in_array; /* the message is an array of records */

	/* Each has all the text from one value to the next, such as ,"id": */
	KeyGuess guesses[MAX_GUESSES];
} JsonDecoder;

static __attribute__((cold)) const char *
fail(const Scanner *s, const char *p, const char *message)
{
	if (p < s->end)
		fault_set(s->fault, FAULT_SYNTAX, (size_t) (p - s->start), "%s", message);
	else
		fault_set(s->fault, FAULT_CUT_SHORT, (size_t) (p - s->start),
				  "the JSON text is cut short");
	return NULL;
}

static ALWAYS_INLINE bool
is_at(const Scanner *s, const char *p, char c)
{
	return p < s->end && *p == c;
}

static ALWAYS_INLINE bool
is_nested_at(const Scanner *s, const char *p)
{
	return p < s->end && (*p == '{' || *p == '[');
}

static ALWAYS_INLINE const char *
skip_space(const Scanner *s, const char *p)
{
	while (p < s->end && (uint8_t) *p <= ' ' &&
		   (*p == ' ' || *p == '\n' || *p == '\r' || *p == '\t'))
		p++;
	return p;
}

/* Goes on through a string from the first byte that is not ordinary. */
static const char *
scan_escapes(const Scanner *s, const char *p)
{
	while (is_at(s, p, '\\'))
	{
		if (is_at(s, ++p, 'u'))
		{
			for (int i = 0; i < 4; i++)
				if (++p == s->end || hex_digit_value(*p) < 0)
					return fail(s, p, "\\u needs four hexadecimal digits");
		}
		else if (p == s->end || *p == '\0' || strchr("\"\\/bfnrt", *p) == NULL)
			return fail(s, p, "a string has an unknown escape");
		p = find_stop(p + 1, s->end, '"', '\\');
	}
	return is_at(s, p, '"') ? p : fail(s, p, "a string has a raw control character");
}

static ALWAYS_INLINE const char *
scan_string(const Scanner *s, const char *quote, Variant *value)
{
	const char *p = find_stop(quote + 1, s->end, '"', '\\');

	value->escaped = !is_at(s, p, '"');
	if (value->escaped && (p = scan_escapes(s, p)) == NULL)
		return NULL;
	variant_set_bytes(value, VALUE_STRING, bytes_between(quote + 1, p));
	return p + 1;
}

static ALWAYS_INLINE const char *
scan_digits(const Scanner *s, const char *start)
{
	const char *p = skip_digits(start, s->end);

	return p > start ? p : fail(s, p, "expected a digit");
}

static ALWAYS_INLINE const char *
scan_word(const Scanner *s, const char *p, const char *word)
{
	size_t len = strlen(word);
	size_t left = (size_t) (s->end - p);

	if (left >= len && memcmp(p, word, len) == 0)
		return p + len;
	return fail(s, left < len && memcmp(p, word, left) == 0 ? s->end : p,
				"expected a JSON value");
}

static __attribute__((cold)) const char *
skip_nonfinite(const Scanner *s, const char *p)
{
	return scan_word(s, p, *p == 'N' ? "NaN" : *p == 'I' ? "Infinity" : "-Infinity");
}

/* Not JSON, but Python writes NaN and the infinities bare.  Any other word is a fault. */
static ALWAYS_INLINE const char *
scan_nonfinite(const Scanner *s, const char *p, Variant *value)
{
	value->kind = VALUE_DOUBLE;
	value->real = *p == 'N' ? NAN : *p == 'I' ? INFINITY : -INFINITY;
	return skip_nonfinite(s, p);
}

static ALWAYS_INLINE const char *
scan_number(const Scanner *s, const char *start, Variant *value)
{
	const char *first = *start == '-' ? start + 1 : start;
	const char *p = skip_digits(first, s->end);

	if (__builtin_expect(p == first, 0))
		return is_at(s, p, 'I') ? scan_nonfinite(s, start, value)
								: fail(s, p, "expected a digit");
	if (*first == '0' && p - first > 1)
		return fail(s, first, "a number has a leading zero");
	if (is_at(s, p, '.'))
		p = scan_digits(s, p + 1);
	if (p != NULL && (is_at(s, p, 'e') || is_at(s, p, 'E')))
		p = scan_digits(s, p + 1 + (is_at(s, p + 1, '+') || is_at(s, p + 1, '-')));
	if (p != NULL)
		variant_set_bytes(value, VALUE_NUMBER, bytes_between(start, p));
	return p;
}

static ALWAYS_INLINE const char *
scan_scalar(const Scanner *s, const char *p, Variant *value)
{
	if (p == s->end)
		return fail(s, p, "expected a JSON value");
	value->no_nul = true;
	if (*p == '"')
		return scan_string(s, p, value);
	if (is_digit(*p) || *p == '-')
		return scan_number(s, p, value);
	if (*p == 'n')
		return scan_word(s, p, "null");
	if (*p == 't' || *p == 'f')
	{
		variant_set_integer(value, VALUE_BOOL, *p == 't', 0);
		return *p == 't' ? scan_word(s, p, "true") : scan_word(s, p, "false");
	}
	return scan_nonfinite(s, p, value);
}

/* Scans a key and its colon, and names the member if there is one. */
static ALWAYS_INLINE const char *
scan_key(const Scanner *s, const char *p, Variant *member)
{
	Variant key;

	if (!is_at(s, p, '"'))
		return fail(s, p, "expected a key in double quotes");
	if ((p = scan_string(s, p, &key)) == NULL)
		return NULL;
	if (member != NULL)
	{
		member->name = key.bytes;
		member->name_check = key.escaped ? NAME_UNCHECKED : NAME_NO_NUL;
		if (key.escaped && !json_unescape(key.bytes, s->arena, &member->name))
			member->name_check = NAME_HALF_SURROGATE;
	}
	p = skip_space(s, p);
	return is_at(s, p, ':') ? skip_space(s, p + 1) : fail(s, p, "expected \":\"");
}

/*
 * Scans an object or array that lies inside "depth" others, without recursion.
 * While a node is open, its "next" points to its parent.
 */
static ALWAYS_INLINE const char *
scan_nested(const Scanner *s, const char *p, int depth, Variant *value, bool build)
{
	char closers[MAX_DEPTH];
	int level = 0;
	Variant *open = NULL;
	Variant *last = NULL;

	for (;;)
	{
		bool opened = level == 0 || is_nested_at(s, p);
		Variant ignored;

		if (opened)
		{
			if (depth + level == MAX_DEPTH)
			{
				fault_set(s->fault, FAULT_LIMIT, (size_t) (p - s->start),
						  "values are nested over %d deep", MAX_DEPTH);
				return NULL;
			}
			closers[level++] = *p == '{' ? '}' : ']';
			if (build)
			{
				value->kind = *p == '{' ? VALUE_OBJECT : VALUE_ARRAY;
				value->bytes.data = p;
				value->next = open;
				open = value;
				last = NULL;
			}
			p++;
		}
		else if ((p = scan_scalar(s, p, build ? value : &ignored)) == NULL)
			return NULL;

		for (p = skip_space(s, p); is_at(s, p, closers[level - 1]); p = skip_space(s, p))
		{
			p++;
			if (build)
			{
				last = open;
				open = last->next;
				last->next = NULL;
				last->bytes = bytes_between(last->bytes.data, p);
			}
			if (--level == 0)
				return p;
			opened = false;
		}

		if (!opened)
		{
			if (!is_at(s, p, ','))
				return fail(s, p,
							closers[level - 1] == '}' ? "expected \",\" or \"}\""
													  : "expected \",\" or \"]\"");
			p = skip_space(s, p + 1);
		}
		if (build)
			value = last = variant_append(open, last, s->arena);
		if (closers[level - 1] == '}' &&
			(p = scan_key(s, p, build ? value : NULL)) == NULL)
			return NULL;
	}
}

static const char *
skip_nested(Scanner s, const char *p, int depth)
{
	return scan_nested(&s, p, depth, NULL, false);
}

static const char *
build_nested(Scanner s, const char *p, int depth, Variant *value)
{
	return scan_nested(&s, p, depth, value, true);
}

static ALWAYS_INLINE const char *
skip_value(const Scanner *s, const char *p, int depth)
{
	Variant ignored;

	return is_nested_at(s, p) ? skip_nested(*s, p, depth) : scan_scalar(s, p, &ignored);
}

static ALWAYS_INLINE const char *
scan_value(const Scanner *s, const char *start, int depth, Variant *value, bool tree)
{
	const char *p;

	*value = (Variant){0};
	if (!is_nested_at(s, start))
		return scan_scalar(s, start, value);
	if (tree)
		return build_nested(*s, start, depth, value);
	p = skip_nested(*s, start, depth);
	if (p != NULL)
		variant_set_bytes(value, VALUE_JSON, bytes_between(start, p));
	return p;
}

/* Scans from the "{" or "," before a key that was not guessed, and guesses anew. */
static const char *
learn_key(const Scanner *s, const char *start, const Shape *shape, KeyGuess *guess)
{
	Variant member;
	const char *p = scan_key(s, skip_space(s, start + 1), &member);

	if (p != NULL)
		shape_guess(shape, member.name, bytes_between(start, p), guess);
	return p;
}

static const char *
scan_record(JsonDecoder *decoder, Scanner scanner, const char *start, Shape *shape)
{
	const Scanner *s = &scanner;
	int depth = 1 + decoder->in_array;
	KeyGuess *guess = decoder->guesses;
	size_t nkeys = 0;
	const char *p;

	if (!is_at(s, start, '{'))
		return fail(s, start, "expected a JSON object");
	shape_clear(shape);

	p = skip_space(s, start + 1);
	if (!is_at(s, p, '}'))
	{
		p = start;
		do
		{
			Variant *slot;

			if (guess->len > 0 && has_prefix(p, s->end, guess->text, guess->len))
				p = skip_space(s, p + guess->len);
			else if ((p = learn_key(s, p, shape, guess)) == NULL)
				return NULL;

			slot = shape_claim(shape, guess);
			p = slot ? scan_value(s, p, depth, slot, guess->want == WANT_TREE)
					 : skip_value(s, p, depth);
			if (p == NULL)
				return NULL;
			guess += ++nkeys < MAX_GUESSES;
			p = skip_space(s, p);
		} while (is_at(s, p, ','));
		if (!is_at(s, p, '}'))
			return fail(s, p, "expected \",\" or \"}\"");
	}

	shape->nkeys = nkeys;
	variant_set_bytes(&shape->whole, VALUE_JSON, bytes_between(start, p + 1));
	return p + 1;
}

static bool
check_end(const Scanner *s, const char *p)
{
	p = skip_space(s, p);
	if (p < s->end)
		fail(s, p, "there is more after the end of the JSON value");
	return p == s->end;
}

Bytes
json_skip_prefix(Bytes message)
{
	if (message.len > CONFLUENT_PREFIX_LENGTH && message.data[0] == '\0')
	{
		message.data += CONFLUENT_PREFIX_LENGTH;
		message.len -= CONFLUENT_PREFIX_LENGTH;
	}
	return skip_bom(message);
}

/* Returns where the first record should be. */
static const char *
begin_message(JsonDecoder *decoder, const Scanner *s)
{
	const char *p = skip_space(s, json_skip_prefix(bytes_between(s->start, s->end)).data);

	if (!check_text(bytes_between(s->start, s->end), p, s->fault))
		return NULL;
	decoder->in_array = *p == '[';
	return decoder->in_array ? skip_space(s, p + 1) : p;
}

static DecodeStatus
json_next(Decoder *base, Decoding *decoding)
{
	JsonDecoder *decoder = (JsonDecoder *) base;
	Bytes text = decoding->message->value;
	Scanner s = {text.data, text.data + text.len, decoding->arena, &decoding->fault};
	const char *p = s.start + decoding->position;
	const char *after;

	if (decoding->position == 0)
	{
		if ((p = begin_message(decoder, &s)) == NULL)
			return DECODE_MALFORMED;
		if (decoder->in_array && is_at(&s, p, ']'))
			return check_end(&s, p + 1) ? DECODE_NONE : DECODE_MALFORMED;
	}
	if ((after = scan_record(decoder, s, p, decoding->shape)) == NULL)
		return DECODE_MALFORMED;

	p = skip_space(&s, after);
	if (!decoder->in_array)
	{
		if (!is_at(&s, p, '{') || memchr(after, '\n', (size_t) (p - after)) == NULL)
			return check_end(&s, p) ? DECODE_LAST : DECODE_MALFORMED;
	}
	else if (is_at(&s, p, ']'))
		return check_end(&s, p + 1) ? DECODE_LAST : DECODE_MALFORMED;
	else if (is_at(&s, p, ','))
		p = skip_space(&s, p + 1);
	else
	{
		fail(&s, p, "expected \",\" or \"]\"");
		return DECODE_MALFORMED;
	}
	decoding->position = (size_t) (p - s.start);
	return DECODE_MORE;
}

Decoder *
json_decoder_create(Arena *arena)
{
	JsonDecoder *decoder = arena_zero(arena, sizeof(JsonDecoder));

	decoder->base.next = json_next;
	return &decoder->base;
}

bool
json_parse(Bytes text, Variant *tree, Arena *arena, Fault *fault)
{
	Scanner s = {text.data, text.data + text.len, arena, fault};
	const char *p = skip_space(&s, s.start);

	p = tree ? scan_value(&s, p, 0, tree, true) : skip_value(&s, p, 0);
	return p != NULL && check_end(&s, p);
}
