// Spends time in each of the places where a Go stack is hard to follow.
package main

import (
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"
)

var sink int
var garbage [][]*int

func cpuTime() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

//go:noinline
func repeat(work func()) {
	for end := cpuTime() + 120*time.Millisecond; cpuTime() < end; {
		work()
	}
}

//go:noinline
func leaf() {
	for i := 0; i < 100000; i++ {
		sink += i
	}
}

func inlined() {
	leaf()
}

//go:noinline
func computes() {
	inlined()
	sink++
}

//go:noinline
func readsClock() {
	for i := 0; i < 1000; i++ {
		sink += time.Now().Nanosecond()
	}
}

// The runtime reads these statistics on the thread's own stack.
//
//go:noinline
func usesSystemStack() {
	var statistics runtime.MemStats
	// With more processors, the time would go to stopping them.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	for i := 0; i < 500; i++ {
		runtime.ReadMemStats(&statistics)
	}
}

//go:noinline
func collects() {
	garbage = append(garbage[:0], make([]*int, 1<<18))
	runtime.GC()
}

//go:noinline
func yields() {
	for i := 0; i < 1000; i++ {
		runtime.Gosched()
	}
}

//go:noinline
func recurses(levels int) int {
	var padding [50]int
	if levels > 0 {
		padding[levels%50] = recurses(levels - 1)
	}
	return padding[0]
}

//go:noinline
func growsStack() {
	done := make(chan int)
	go func() { done <- recurses(500) }()
	<-done
}

//go:noinline
func signalsItself() {
	for i := 0; i < 100; i++ {
		syscall.Tgkill(os.Getpid(), syscall.Gettid(), syscall.SIGURG)
	}
}

//go:noinline
func faults(pointer *int) {
	defer func() {
		recover()
		leaf()
	}()
	sink = *pointer
}

//go:noinline
func panics() {
	faults(nil)
	sink++
}

func main() {
	signal.Ignore(syscall.SIGPIPE)
	for _, work := range []func(){
		computes, readsClock, usesSystemStack, collects, yields, growsStack, signalsItself, panics,
	} {
		repeat(work)
	}
}
