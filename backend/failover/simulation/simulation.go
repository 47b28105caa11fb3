// Package simulation holds the tests that run the failover engine in a simulated world:
// the scenarios in testdata, random histories, and the proof that both notice a faulty engine.
package simulation
