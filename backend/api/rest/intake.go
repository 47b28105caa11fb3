package rest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/gin-gonic/gin"
	"golang.org/x/sync/semaphore"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
)

// bodyBudgets are shared by all of a node's requests.
type bodyBudgets struct{ parsing, arriving, overflow *semaphore.Weighted }

// intake is one body on its way in.
type intake struct {
	*gin.Context
	*bodyBudgets
	rule bodyRule

	// What it has taken of each budget.
	held, arrived int64
	overflows     bool
	ended         sync.Once
}

// read returns the body once there is memory to parse it.
func (in *intake) read() ([]byte, error) {
	defer in.leaveArrivals()
	if err := in.checkSize(in.Request.ContentLength); err != nil {
		return nil, err
	}
	var pieces [][]byte
	var size int64
	for {
		piece, err := in.readPiece()
		if err != nil {
			return nil, err
		}
		pieces = append(pieces, piece)
		size += int64(len(piece))
		if err := in.checkSize(size); err != nil {
			return nil, err
		}
		if len(piece) <= smallBody {
			break
		}
		if err := in.noteArrival(int64(len(piece))); err != nil {
			return nil, err
		}
	}
	if size <= smallBody {
		return pieces[0], nil
	}
	if err := in.await(in.parsing, min(size, budgetBytes)); err != nil {
		return nil, err
	}
	in.held = min(size, budgetBytes)
	return bytes.Join(pieces, nil), nil
}

// readPiece gives more than smallBody, unless the body has ended.
func (in *intake) readPiece() ([]byte, error) {
	piece, err := io.ReadAll(io.LimitReader(in.Request.Body, smallBody+1))
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, fault.New(fault.InvalidArgument,
			"the body did not arrive within %.0f seconds; send it in parts", bodyTimeout.Seconds())
	case err != nil:
		return nil, fault.New(fault.InvalidArgument, "the body broke off; send it again")
	}
	return piece, nil
}

func (in *intake) checkSize(size int64) error {
	switch {
	case size <= ordinaryBody:
		return nil
	case !in.rule.large:
		return tooLarge(ordinaryBody)
	case size > largestBody:
		return tooLarge(largestBody)
	}
	action := fmt.Sprintf("send more than %d MiB", ordinaryBody>>20)
	return identity.RequireOn(in.Request.Context(), action)
}

func tooLarge(limit int) error {
	return fault.New(fault.InvalidArgument,
		"the body is larger than %d MiB, which is the most that this route takes; send it in parts", limit>>20)
}

// noteArrival never waits for part of the arrivals' budget: bodies that each held a part would wait for each other.
func (in *intake) noteArrival(size int64) error {
	if in.overflows {
		return nil
	}
	if in.arriving.TryAcquire(size) {
		in.arrived += size
		return nil
	}
	if err := in.await(in.overflow, 1); err != nil {
		return err
	}
	in.overflows = true
	expectBody(in.Context)
	return nil
}

func (in *intake) leaveArrivals() {
	if in.arrived > 0 {
		in.arriving.Release(in.arrived)
	}
	if in.overflows {
		in.overflow.Release(1)
	}
}

func (in *intake) await(budget *semaphore.Weighted, amount int64) error {
	setReadDeadline(in.Context, time.Time{}) // the wait is not the sender's fault
	ctx, cancel := context.WithTimeout(in.Request.Context(), bodyTimeout)
	defer cancel()
	if budget.Acquire(ctx, amount) != nil {
		expectBody(in.Context)
		return fault.New(fault.Unavailable, "the node is busy with other large requests, and nothing was done; try again")
	}
	return nil
}

func (in *intake) release() {
	if in.held > 0 {
		in.ended.Do(func() { in.parsing.Release(in.held) })
	}
}
