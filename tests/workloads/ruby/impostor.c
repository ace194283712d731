/* Has only what makes a file pass for Ruby's library, as a seed for fuzzing. It is never run. */
const char ruby_version[] = "3.4.0";

static __thread struct context {
	long earlier_fields[20];
	void *stack_end;
} *volatile context;

static volatile struct {
	long last_serial, symbols, names;
} global_symbols = { .last_serial = 200 };

__attribute__((noipa)) static long loop(long frame)
{
	return frame;
}

long rb_iseq_eval(long iseq)
{
	return loop(iseq + 1);
}

long rb_iseq_eval_main(long iseq)
{
	return loop(iseq + 2);
}

long rb_id2str(long serial)
{
	return serial <= global_symbols.last_serial ? global_symbols.names : 0;
}

void ruby_stack_length(void *stack_end)
{
	context->stack_end = stack_end;
}

void rb_profile_frames(void)
{
}
