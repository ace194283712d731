/* The native method of Calls.java. */
#include <jni.h>

__attribute__((noinline)) static long native_work(void)
{
	volatile long sum = 0;

	for (int i = 0; i < 50000; i++)
		sum += i;
	return sum;
}

JNIEXPORT jlong JNICALL Java_Calls_jni(JNIEnv *env, jclass class, jint n)
{
	jmethodID fib = (*env)->GetStaticMethodID(env, class, "fib", "(I)J");

	return native_work() + (*env)->CallStaticLongMethod(env, class, fib, n);
}
