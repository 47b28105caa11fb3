package postgresql

import (
	"context"
	"errors"
	"syscall"
	"time"

	"holdfast/backend/failover/driver"
)

var errHostStops = errors.New("its host is shutting down")

// health takes neither a wrong password nor too many connections for ill health: a restart would fix neither.
func (s *Server) health(ctx context.Context, call driver.Call) (driver.Answer, error) {
	// A hang is an answer too, so it must be given before the deadline.
	ctx, cancel := context.WithTimeout(ctx, time.Duration(call.TimeoutSeconds*0.9*float64(time.Second)))
	defer cancel()
	_, err := s.ask(ctx, s.own, "select 1")
	switch {
	case err == nil:
		memoryOf(s).startFailed.Store(false)
		return driver.Answer{State: driver.Healthy}, nil
	case nobodyListens(err):
		answer := driver.Answer{State: driver.Unhealthy, Detail: "no server listens at " + s.own.String()}
		if why := s.cannotComeBack(); why != "" {
			answer.Fatal, answer.Detail = true, "the server cannot start, as "+why
		}
		return answer, nil
	case errors.Is(err, driver.ErrUnanswered):
		return driver.Answer{State: driver.Unhealthy, Detail: err.Error()}, nil
	default: // one that replays its log after a crash is among these, and a restart would only make it begin again
		return driver.Answer{}, err
	}
}

// leastRoom is what a server needs for one more segment of its log.
const leastRoom = 16 << 20

// cannotComeBack says why no restart would bring back a server that is down, or returns "".
func (s *Server) cannotComeBack() string {
	if s.Connection["data_dir"] == "" {
		return ""
	}
	dir, err := s.openDataDir()
	if err != nil {
		return err.Error()
	}
	defer dir.close()
	var disk syscall.Statfs_t
	switch {
	case dir.memory.hostStops.Load():
		return errHostStops.Error()
	case dir.isRunning():
		return ""
	case syscall.Statfs(dir.walPath(""), &disk) == nil && disk.Bavail*uint64(disk.Bsize) < leastRoom:
		return "the disk that holds its log is full"
	case dir.memory.startFailed.Load():
		return "it ended at its last start: " + lastLines(dir.logTail())
	}
	return ""
}
