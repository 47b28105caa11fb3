package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"holdfast/backend/base/fault"
)

// password reads the next line of standard input if a flag says so, and else asks on the terminal.
func (c *cli) password(cmd *cobra.Command, prompt string, fromStdin bool) (string, error) {
	switch {
	case c.onTerminal():
		return c.askUnseen(cmd.Context(), prompt)
	case !fromStdin:
		return "", usage(cmd, "there is no terminal to ask for a password on; pipe it in with --password-stdin")
	}
	line, err := c.lines.ReadString('\n')
	line = strings.TrimRight(line, "\r\n")
	if line == "" || err != nil && err != io.EOF {
		return "", usage(cmd, "standard input holds no line for: %s", prompt)
	}
	return line, nil
}

// newPassword asks twice on a terminal.
func (c *cli) newPassword(cmd *cobra.Command, fromStdin bool) (string, error) {
	if c.onTerminal() {
		return c.askTwice(cmd.Context(), "New password")
	}
	return c.password(cmd, "New password", fromStdin)
}

func (c *cli) askTwice(ctx context.Context, prompt string) (string, error) {
	first, err := c.askUnseen(ctx, prompt)
	if err != nil {
		return "", err
	}
	second, err := c.askUnseen(ctx, "Once more")
	if err != nil {
		return "", err
	}
	if second != first {
		return "", fault.New(fault.InvalidArgument, "the two differ; nothing was changed")
	}
	return first, nil
}

func (c *cli) askUnseen(ctx context.Context, prompt string) (string, error) {
	terminal := int(c.stdin.Fd())
	before, err := term.GetState(terminal)
	if err != nil {
		return "", err
	}
	defer func() { _ = term.Restore(terminal, before) }() // after Ctrl-C too
	defer c.remark("")
	return c.await(ctx, prompt+": ", func() (string, error) {
		typed, err := term.ReadPassword(terminal)
		return string(typed), err
	})
}

func (c *cli) await(ctx context.Context, prompt string, read func() (string, error)) (string, error) {
	fmt.Fprint(c.stderr, prompt)
	var text string
	done := make(chan error, 1)
	go func() {
		var err error
		text, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return text, err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func (c *cli) onTerminal() bool { return term.IsTerminal(int(c.stdin.Fd())) }

// confirm asks a question, and reports whether the answer is yes. No answer is no.
func (c *cli) confirm(ctx context.Context, question string) bool {
	line, err := c.await(ctx, question+" [y/N] ", func() (string, error) { return c.lines.ReadString('\n') })
	if err != nil && !errors.Is(err, io.EOF) {
		return false
	}
	word := strings.ToLower(strings.TrimSpace(line))
	return word == "y" || word == "yes"
}
