/*
 * bearer.c
 *		What an OAUTHBEARER login sends: a token, and extensions.
 */
#include "format/bearer.h"

#include "format/json/json.h"
#include "format/text/binary.h"
#include "format/text/number.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* RFC 6750's */
#define TOKEN_CHARACTERS LETTERS "0123456789-._~+/="
#define BLANKS " \t\r\n"

static bool
is_one_of(char c, const char *set)
{
	return c != '\0' && strchr(set, c) != NULL;
}

static Bytes
without_blanks(Bytes text)
{
	while (text.len > 0 && is_one_of(text.data[0], BLANKS))
		text = (Bytes){text.data + 1, text.len - 1};
	while (text.len > 0 && is_one_of(text.data[text.len - 1], BLANKS))
		text.len--;
	return text;
}

static const char *
cut_blanks(char *text)
{
	Bytes rest = without_blanks(bytes_of(text));

	text[(size_t) (rest.data - text) + rest.len] = '\0';
	return rest.data;
}

/* By RFC 7628.  NULL if there is none. */
static const char *
extension_problem(const Extensions *earlier, const char *name, const char *value)
{
	if (name[0] == '\0' || name[strspn(name, LETTERS)] != '\0')
		return "needs a name of ASCII letters only";
	if (strcmp(name, "auth") == 0)
		return "has the name \"auth\", which is the token's";
	for (size_t i = 0; i < earlier->nitems; i += 2)
		if (strcmp(earlier->items[i], name) == 0)
			return "repeats a name";
	if (value[0] == '\0')
		return "has no value";
	for (; *value != '\0'; value++)
		if (*value < ' ' || *value > '~')
			return "needs a value of printable ASCII";
	return NULL;
}

bool
parse_extensions(char *text, Extensions *extensions, Fault *fault)
{
	extensions->nitems = 0;
	for (int number = 1; text != NULL; number++)
	{
		char *item = strsep(&text, ",");
		const char *name = cut_blanks(strsep(&item, "="));
		const char *value = item != NULL ? cut_blanks(item) : "";
		const char *problem = extension_problem(extensions, name, value);

		if (problem != NULL)
			return fault_set(fault, FAULT_SYNTAX, 0, "extension %d %s", number, problem);
		if (number > MAX_EXTENSIONS)
			return fault_set(fault, FAULT_LIMIT, 0, "there are more than %d extensions",
							 MAX_EXTENSIONS);
		extensions->items[extensions->nitems++] = name;
		extensions->items[extensions->nitems++] = value;
	}
	return true;
}

/* Takes a JSON object, in base64url and with a period after it, off a JWT. */
static bool
take_object(Bytes *token, Arena *arena, Variant *object)
{
	const char *period = memchr(token->data, '.', token->len);
	ByteBuf base64 = {.arena = arena};
	Bytes json;
	Fault fault;

	if (period == NULL)
		return false;
	for (const char *p = token->data; p < period; p++)
		buf_add_char(&base64, (char) (*p == '-' ? '+' : *p == '_' ? '/' : *p));
	while (base64.len % 4 != 0)
		buf_add_char(&base64, '=');
	*token = bytes_between(period + 1, token->data + token->len);

	return parse_base64(buf_bytes(&base64), arena, &json) &&
		   check_text(json, json.data, &fault) &&
		   json_parse(json, object, arena, &fault) && object->kind == VALUE_OBJECT;
}

static bool
check_jwt(Bytes token, int64_t now, Arena *arena, Fault *fault)
{
	const Variant *algorithm;
	const Variant *expiry;
	Variant header;
	Variant claims;
	double seconds;

	/* Nothing can be told of an opaque token, or of an encrypted one. */
	if (!take_object(&token, arena, &header) ||
		(algorithm = variant_member(&header, bytes_of("alg"))) == NULL ||
		!variant_is_textual(algorithm) ||
		variant_member(&header, bytes_of("enc")) != NULL)
		return true;

	if (!take_object(&token, arena, &claims) ||
		(token.len == 0 && !bytes_are(algorithm->bytes, "none")))
		return fault_set(fault, FAULT_CUT_SHORT, 0, "holds only a part of a JWT");

	expiry = variant_member(&claims, bytes_of("exp"));
	if (expiry != NULL && variant_is_textual(expiry) &&
		parse_double(expiry->bytes, &seconds) && seconds <= (double) now)
		return fault_set(fault, FAULT_LIMIT, 0, "holds a token that has expired");
	return true;
}

bool
parse_token_file(Bytes content, int64_t now, Arena *arena, Bytes *token, Fault *fault)
{
	*token = without_blanks(content);
	if (token->len == 0)
		return fault_set(fault, FAULT_CUT_SHORT, 0, "is empty");
	for (size_t i = 0; i < token->len; i++)
		if (!is_one_of(token->data[i], TOKEN_CHARACTERS))
			return fault_set(fault, FAULT_SYNTAX, 0,
							 "holds something other than one bare token");
	return check_jwt(*token, now, arena, fault);
}
