//go:build !linux

package main

import "log"

func main() { log.Fatal("the benchmark compares tuned paths, which only Linux has") }
