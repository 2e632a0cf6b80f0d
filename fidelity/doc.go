// Package fidelity judges the harness before it is used to judge a server.
//
// The preflight drives the real scheduler and clients against a mock with a known
// schedule, in a process of its own. Client and mock each keep a book of stamps on
// one clock. Joined by request id, the books show how late each stage was, and
// the p99 of each is held to a limit:
//
//	due → dispatched → picked up → sent → received by the mock
//	chunk due → sent by the mock → arrived → read
//
// A PASS covers the load, pathway and limits of that run on that machine. It says
// nothing of a higher load, nor of the network to a remote server.
//
// Preflight is all that a test needs. Measure and Judge are its two steps, for use
// without a testing.T.
package fidelity
