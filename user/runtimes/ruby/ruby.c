/* Ruby's reference interpreter, MRI. The kernel reads its frames. */
#include "user/runtimes/list.h"
#include "user/runtimes/ruby/code.h"
#include "user/runtimes/ruby/layout.h"

static const struct interpreter_reader reader = {
	.examine = ruby__examine,
	.name_code = ruby__name_code,
	.has_frames_outside_loop = true,
};

const struct runtime ruby_runtime = {
	.name = "Ruby",
	.otlp_frame_type = "ruby",
	.files = { "ruby", "libruby", "libruby-3", "libruby-4" },
	.command = "ruby",
	.script_suffix = ".rb",
	.often_embedded = true,
	.interpreter = &reader,
};
