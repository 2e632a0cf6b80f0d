//go:build !linux

package main

import "log"

func main() { log.Fatal("the limit is that of kernel stamps, which only Linux has") }
