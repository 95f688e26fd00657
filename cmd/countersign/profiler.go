//go:build bench

package main

import (
	"net/http"
	_ "net/http/pprof"
	"os"
)

// The benchmarks build the program with this file when they are asked for profiles. No release has it.
func init() {
	if address := os.Getenv("BENCH_PROFILER"); address != "" {
		go func() { _ = http.ListenAndServe(address, nil) }() // the first process to ask has the address
	}
}
