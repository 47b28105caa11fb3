package stage

import (
	"cmp"
	"runtime"

	"golang.org/x/sync/errgroup"
)

// workers do small tasks on all cores. A goroutine for each task would spend much of its time growing its stack.
type workers struct {
	tasks   chan func() error
	running errgroup.Group
}

func startWorkers() *workers {
	w := &workers{tasks: make(chan func() error, 256)}
	for range runtime.GOMAXPROCS(0) {
		w.running.Go(func() (err error) {
			for task := range w.tasks {
				err = cmp.Or(err, task())
			}
			return err
		})
	}
	return w
}

func (w *workers) add(task func() error) { w.tasks <- task }

// wait ends the workers once all is done, and returns an error if a task did.
func (w *workers) wait() error {
	close(w.tasks)
	return w.running.Wait()
}
