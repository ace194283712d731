// A goroutine of known shape that spins for a second.
package main

import "time"

var sink int

//go:noinline
func leaf() {
	for i := 0; i < 200000; i++ {
		sink++
	}
}

//go:noinline
func burn() {
	for start := time.Now(); time.Since(start) < time.Second; {
		leaf()
	}
}

func main() {
	burn()
}
