//go:build !linux

package haproxy

import "context"

func (process) oldProcessesOnHost(context.Context) ([]oldProcess, error) { return nil, errOutOfSight }
