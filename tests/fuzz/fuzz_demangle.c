/* Any text as a symbol. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "user/symbols/demangle.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct demangler *demangler = demangler__new();
	char *symbol = strndup((const char *)data, size);

	if (strlen(demangler__name(demangler, symbol)) > DEMANGLE_MAX_NAME + strlen("....cold"))
		abort();
	free(symbol);
	demangler__free(demangler);
	return 0;
}
