package cli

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

// Password reads the next line of standard input if a flag says so, and else asks on the terminal.
func (c *CLI) Password(cmd *cobra.Command, prompt string, fromStdin bool) (string, error) {
	switch {
	case c.OnTerminal():
		return c.AskUnseen(cmd.Context(), prompt)
	case !fromStdin:
		return "", Usage(cmd, "there is no terminal to ask for a password on; pipe it in with --password-stdin")
	}
	line, err := c.Lines.ReadString('\n')
	line = strings.TrimRight(line, "\r\n")
	if line == "" || err != nil && err != io.EOF {
		return "", Usage(cmd, "standard input holds no line for: %s", prompt)
	}
	return line, nil
}

// NewPassword asks twice on a terminal.
func (c *CLI) NewPassword(cmd *cobra.Command, fromStdin bool) (string, error) {
	if c.OnTerminal() {
		return c.AskTwice(cmd.Context(), "New password")
	}
	return c.Password(cmd, "New password", fromStdin)
}

// AskTwice asks for a new secret on the terminal, and has it repeated.
func (c *CLI) AskTwice(ctx context.Context, prompt string) (string, error) {
	first, err := c.AskUnseen(ctx, prompt)
	if err != nil {
		return "", err
	}
	second, err := c.AskUnseen(ctx, "Once more")
	if err != nil {
		return "", err
	}
	if second != first {
		return "", fault.New(fault.InvalidArgument, "the two differ; nothing was changed")
	}
	return first, nil
}

// AskUnseen asks on the terminal, and does not show what is typed.
func (c *CLI) AskUnseen(ctx context.Context, prompt string) (string, error) {
	terminal := int(c.Stdin.Fd())
	before, err := term.GetState(terminal)
	if err != nil {
		return "", err
	}
	defer func() { _ = term.Restore(terminal, before) }() // after Ctrl-C too
	defer c.Remark("")
	return c.await(ctx, prompt+": ", func() (string, error) {
		typed, err := term.ReadPassword(terminal)
		return string(typed), err
	})
}

func (c *CLI) await(ctx context.Context, prompt string, read func() (string, error)) (string, error) {
	fmt.Fprint(c.Stderr, prompt)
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

// OnTerminal reports whether standard input is a terminal.
func (c *CLI) OnTerminal() bool { return term.IsTerminal(int(c.Stdin.Fd())) }

// Confirm asks a question, and reports whether the answer is yes. No answer is no.
func (c *CLI) Confirm(ctx context.Context, question string) bool {
	line, err := c.await(ctx, question+" [y/N] ", func() (string, error) { return c.Lines.ReadString('\n') })
	if err != nil && !errors.Is(err, io.EOF) {
		return false
	}
	word := strings.ToLower(strings.TrimSpace(line))
	return word == "y" || word == "yes"
}
