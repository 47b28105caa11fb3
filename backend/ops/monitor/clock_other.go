//go:build !linux

package monitor

func clockIsAdrift() bool { return false }
