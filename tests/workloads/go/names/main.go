// Prints what the runtime says of its own code: an offset from main.main, then frames from the
// innermost on. A line that begins with "all" has every inlined frame; others, only the first.
package main

import (
	"bufio"
	"fmt"
	"os"
	"reflect"
	"runtime"
)

var out = bufio.NewWriter(os.Stdout)
var base uintptr

//go:noinline
func printCaller() {
	addresses := make([]uintptr, 16)
	addresses = addresses[:runtime.Callers(2, addresses)]
	fmt.Fprintf(out, "all\t%d", int64(addresses[0]-1-base))
	for frames := runtime.CallersFrames(addresses); ; {
		frame, _ := frames.Next()
		fmt.Fprintf(out, "\t%s %s:%d", frame.Function, frame.File, frame.Line)
		if frame.Func != nil {
			break
		}
	}
	fmt.Fprintln(out)
}

func inner() {
	printCaller()
}

func outer() {
	inner()
}

func main() {
	base = reflect.ValueOf(main).Pointer()
	printCaller()
	outer()
	for address := reflect.ValueOf(runtime.GC).Pointer(); address < base; address += 52 {
		if function := runtime.FuncForPC(address); function != nil {
			if file, line := function.FileLine(address); line > 0 {
				fmt.Fprintf(out, "first\t%d\t%s %s:%d\n", int64(address-base), function.Name(), file, line)
			}
		}
	}
	out.Flush()
}
