/* Perl 5. The kernel reads its frames. */
#include "user/runtimes/list.h"
#include "user/runtimes/perl/code.h"
#include "user/runtimes/perl/layout.h"

static const struct interpreter_reader reader = {
	.examine = perl__examine,
	.name_code = perl__name_code,
};

const struct runtime perl_runtime = {
	.name = "Perl",
	.otlp_frame_type = "perl",
	.files = { "perl", "perl5", "libperl" },
	.command = "perl",
	.script_suffix = ".pl",
	.often_embedded = true,
	.interpreter = &reader,
};
