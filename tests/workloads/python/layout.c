/* Prints what struct python_layout should be, according to the headers that it is built with. */
#define Py_BUILD_CORE
#include <Python.h>
#include <frameobject.h>
#include <opcode.h>
#include <stddef.h>

#define MINOR PY_MINOR_VERSION
#if MINOR == 8
#include <internal/pycore_pystate.h>
#else
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#endif
#if MINOR >= 14
#include <internal/pycore_interpframe_structs.h>
#elif MINOR >= 11
#include <internal/pycore_frame.h>
#endif

#define SHOW(name, value) printf("%s %zu\n", #name, (size_t)(value))
#define AT(name, type, field) SHOW(name, offsetof(type, field))

static void show_threads(void)
{
	AT(runtime_interpreters, _PyRuntimeState, interpreters.head);
	_Static_assert(offsetof(_PyRuntimeState, interpreters.main) ==
			       offsetof(_PyRuntimeState, interpreters.head) + 8,
		       "as the walk has it");
	AT(interpreter_next, PyInterpreterState, next);
#if MINOR >= 11
	AT(interpreter_threads, PyInterpreterState, threads.head);
#else
	AT(interpreter_threads, PyInterpreterState, tstate_head);
#endif
	AT(thread_next, PyThreadState, next);
	AT(thread_interpreter, PyThreadState, interp);
	AT(thread_id, PyThreadState, thread_id);
#if MINOR >= 13
	AT(interpreter_id, PyInterpreterState, id);
	AT(interpreter_main_thread, PyInterpreterState, threads.main);
	AT(code_counter, _PyRuntimeState, _main_interpreter.func_state.next_version);
	AT(thread_frame, PyThreadState, current_frame);
#elif MINOR >= 11
	AT(thread_frame, PyThreadState, cframe);
	AT(cframe_frame, _PyCFrame, current_frame);
#else
	AT(thread_frame, PyThreadState, frame);
#endif
}

static void show_frames(void)
{
#if MINOR <= 10
	AT(frame_previous, PyFrameObject, f_back);
	AT(frame_code, PyFrameObject, f_code);
	AT(frame_instruction, PyFrameObject, f_lasti);
#else
	AT(frame_previous, _PyInterpreterFrame, previous);
#if MINOR <= 12
	AT(frame_code, _PyInterpreterFrame, f_code);
	AT(frame_instruction, _PyInterpreterFrame, prev_instr);
#else
	AT(frame_code, _PyInterpreterFrame, f_executable);
	AT(frame_instruction, _PyInterpreterFrame, instr_ptr);
#endif
#endif
#if MINOR <= 9
	AT(frame_stack_top, PyFrameObject, f_stacktop);
#elif MINOR == 10
	AT(frame_stack_top, PyFrameObject, f_stackdepth);
#elif MINOR <= 12
	AT(frame_stack_top, _PyInterpreterFrame, stacktop);
#endif
#if MINOR == 11
	_Static_assert(YIELD_VALUE == 86 && FRAME_OWNED_BY_GENERATOR == 1, "as the walk has them");
	_Static_assert(offsetof(_PyInterpreterFrame, owner) ==
			       offsetof(_PyInterpreterFrame, is_entry) + 1,
		       "the same");
	AT(frame_owner, _PyInterpreterFrame, is_entry);
#elif MINOR >= 12
	AT(frame_owner, _PyInterpreterFrame, owner);
#if MINOR <= 13
	SHOW(entry_owner, FRAME_OWNED_BY_CSTACK);
#else
	SHOW(entry_owner, FRAME_OWNED_BY_INTERPRETER);
#endif
#endif
#if MINOR >= 14 && defined(Py_GIL_DISABLED)
	AT(frame_copy, _PyInterpreterFrame, tlbc_index);
	AT(code_copies, PyCodeObject, co_tlbc);
#endif
}

static void show_code(void)
{
	AT(code_file, PyCodeObject, co_filename);
	AT(code_first_line, PyCodeObject, co_firstlineno);
#if MINOR >= 11
	AT(code_name, PyCodeObject, co_qualname);
	AT(code_instructions, PyCodeObject, co_code_adaptive);
#else
	AT(code_name, PyCodeObject, co_name);
#endif
#if MINOR >= 10
	AT(code_lines, PyCodeObject, co_linetable);
#else
	AT(code_lines, PyCodeObject, co_lnotab);
#endif
#if MINOR >= 12
	AT(code_version, PyCodeObject, co_version);
#endif
}

static void show_classes(void)
{
#if MINOR <= 10
	AT(frame_locals, PyFrameObject, f_localsplus);
	AT(code_arguments, PyCodeObject, co_argcount);
	AT(code_locals, PyCodeObject, co_nlocals);
	AT(code_cell_arguments, PyCodeObject, co_cell2arg);
	AT(type_flags, PyTypeObject, tp_flags);
	AT(type_order, PyTypeObject, tp_mro);
	AT(type_dict, PyTypeObject, tp_dict);
	AT(function_code, PyFunctionObject, func_code);
	AT(function_name, PyFunctionObject, func_qualname);
#endif
}

static void show_strings(void)
{
	PyASCIIObject string = { .state.kind = 1 };
	unsigned int state;

	memcpy(&state, &string.state, sizeof(state));
	SHOW(string_kind_bit, __builtin_ctz(state));
	AT(string_state, PyASCIIObject, state);
	AT(string_length, PyASCIIObject, length);
	SHOW(string_ascii_data, sizeof(PyASCIIObject));
	SHOW(string_other_data, sizeof(PyCompactUnicodeObject));
	AT(bytes_size, PyVarObject, ob_size);
	AT(bytes_data, PyBytesObject, ob_sval);
}

int main(void)
{
	show_threads();
	show_frames();
	show_code();
	show_classes();
	show_strings();
	return 0;
}
