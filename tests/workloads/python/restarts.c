/* Embeds Python and starts it again and again, with two scripts that differ only in a line. */
#include <stdio.h>

void Py_InitializeEx(int signals);
int PyRun_SimpleString(const char *source);
void Py_Finalize(void);

#define JOB "def job(): sum(range(500000))\n"

__attribute__((noinline)) void on_line_1(void)
{
	PyRun_SimpleString(JOB "\njob()");
	__asm__ volatile(""); /* no tail call */
}

__attribute__((noinline)) void on_line_2(void)
{
	PyRun_SimpleString("\n" JOB "job()");
	__asm__ volatile(""); /* no tail call */
}

int main(void)
{
	puts("ready");
	fflush(stdout);
	for (unsigned int turn = 0;; turn++) {
		Py_InitializeEx(0);
		(turn % 2 ? on_line_1 : on_line_2)();
		Py_Finalize();
	}
}
