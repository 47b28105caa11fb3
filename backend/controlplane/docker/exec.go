package docker

import (
	"context"
	"time"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"
)

// Terminal is a program that runs inside a container, on a terminal of its own.
type Terminal struct {
	api      *client.Client
	id       string
	attached types.HijackedResponse
}

// Exec starts a program in a running container, as the container's user.
func (e *Engine) Exec(ctx context.Context, id string, command []string) (terminal *Terminal, err error) {
	err = e.stream(ctx, "starting a program in the container", func(api *client.Client) error {
		created, err := api.ContainerExecCreate(ctx, id, container.ExecOptions{
			Cmd: command, Tty: true, AttachStdin: true, AttachStdout: true, AttachStderr: true,
		})
		if err != nil {
			return err
		}
		attached, err := api.ContainerExecAttach(ctx, created.ID, container.ExecAttachOptions{Tty: true})
		terminal = &Terminal{api, created.ID, attached}
		return err
	})
	return terminal, err
}

func (t *Terminal) Read(output []byte) (int, error) { return t.attached.Reader.Read(output) }
func (t *Terminal) Write(input []byte) (int, error) { return t.attached.Conn.Write(input) }

// Resize sets the terminal's size.
func (t *Terminal) Resize(ctx context.Context, columns, rows uint) error {
	return t.api.ContainerExecResize(ctx, t.id, container.ResizeOptions{Width: columns, Height: rows})
}

// ExitCode returns nil while the program runs.
func (t *Terminal) ExitCode(ctx context.Context) (*int, error) {
	found, err := t.api.ContainerExecInspect(ctx, t.id)
	if err != nil || found.Running {
		return nil, err
	}
	return &found.ExitCode, nil
}

// AwaitExit is for a program whose output has ended. The engine may learn its exit code a moment later.
func (t *Terminal) AwaitExit(ctx context.Context) (int, error) {
	for {
		code, err := t.ExitCode(ctx)
		if err != nil {
			return 0, err
		}
		if code != nil {
			return *code, nil
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// Close types Ctrl-C and Ctrl-D, since the engine has no call that ends such a program, and hangs up.
func (t *Terminal) Close() error {
	_, _ = t.Write([]byte("\x03\x04")) // it fails if the program has ended already
	return t.attached.Conn.Close()
}
