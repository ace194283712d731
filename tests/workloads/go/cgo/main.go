// Go calls C, which calls Go, which makes the goroutine's stack move.
package main

/*
#cgo CFLAGS: -O2 -fomit-frame-pointer
void c_outer(void);
void c_start_thread(void);
*/
import "C"

var sink int

//go:noinline
func recurses(levels int) int {
	var padding [50]int
	if levels > 0 {
		padding[levels%50] = recurses(levels - 1)
	}
	return padding[0]
}

//go:noinline
func leaf() {
	for i := 0; i < 100000; i++ {
		sink += i
	}
}

//export callback
func callback(grow C.int) {
	if grow != 0 {
		recurses(1000)
		// Other goroutines take over the stacks that this one has outgrown.
		done := make(chan int)
		for i := 0; i < 50; i++ {
			go func(levels int) { done <- recurses(levels) }(i)
		}
		for i := 0; i < 50; i++ {
			<-done
		}
	}
	leaf()
}

//go:noinline
func callsC() {
	C.c_outer()
	sink++
}

func main() {
	callsC()
	C.c_start_thread()
}
