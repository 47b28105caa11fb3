//go:build !linux

package docker

// flush has nothing to call here: the engine runs in a virtual machine, which writes when it chooses.
func flush(string) error { return nil }
