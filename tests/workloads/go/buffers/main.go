// For each line of its input, keeps 64 buffers of 1 MiB in leak and prints "done".
package main

import (
	"bufio"
	"fmt"
	"os"
)

var kept [][]byte

//go:noinline
func leak() {
	buffer := make([]byte, 1<<20)
	for i := range buffer {
		buffer[i] = 1
	}
	kept = append(kept, buffer)
}

func main() {
	fmt.Println("ready")
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		for i := 0; i < 64; i++ {
			leak()
		}
		fmt.Println("done")
	}
}
