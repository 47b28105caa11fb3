package cli

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/secret"
	"holdfast/backend/base/text"
)

// BackupFile holds the flags that name a backup and its passphrase.
type BackupFile struct{ Path, PassphraseFile string }

// AddFlagsToWrite adds the flags of a command that takes a backup.
func (b *BackupFile) AddFlagsToWrite(cmd *cobra.Command) {
	b.addFlags(cmd, "the `path` to write, or - for standard output; an earlier backup there stays until this one is whole")
}

// AddFlagsToRead adds the flags of a command that restores a backup.
func (b *BackupFile) AddFlagsToRead(cmd *cobra.Command) {
	b.addFlags(cmd, "the backup's `path`, or - for standard input")
}

func (b *BackupFile) addFlags(cmd *cobra.Command, aboutPath string) {
	cmd.Flags().StringVarP(&b.Path, "file", "f", "", aboutPath)
	cmd.Flags().StringVar(&b.PassphraseFile, "passphrase-file", "",
		"the `file` whose first line is the passphrase (default: ask on the terminal)")
}

// SaveBackup gets a passphrase, and has download write the backup.
func (c *CLI) SaveBackup(cmd *cobra.Command, b BackupFile, download func(secret.Value, io.Writer) error) error {
	if b.Path == "" {
		return Usage(cmd, "-f is missing")
	}
	passphrase, err := c.passphrase(cmd, b.PassphraseFile, true)
	if err != nil {
		return err
	}
	write := func(w io.Writer) error { return download(secret.New(passphrase), w) }
	if b.Path == "-" {
		return write(c.Stdout)
	}
	if err := secret.WriteFileWith(b.Path, write); err != nil {
		if local, ok := errors.AsType[*fs.PathError](err); ok { // its path is that of a temporary file
			return fault.New(fault.Failed, "cannot write %s: %v", b.Path, local.Err)
		}
		return err
	}
	return c.Print(map[string]string{"file": b.Path}, func() {
		c.Say("The backup is in %s. Nothing opens it but the passphrase.", b.Path)
	})
}

// ReadBackup opens a backup, and gets its passphrase.
func (c *CLI) ReadBackup(cmd *cobra.Command, b BackupFile, read func(io.Reader, secret.Value) error) (err error) {
	source := c.Stdin
	if b.Path == "" {
		return Usage(cmd, "-f is missing")
	}
	if b.Path != "-" {
		source, err = os.Open(b.Path)
		if err != nil {
			return fault.New(fault.InvalidArgument, "%v", err)
		}
		defer source.Close()
	}
	passphrase, err := c.passphrase(cmd, b.PassphraseFile, false)
	if err != nil {
		return err
	}
	return read(source, secret.New(passphrase))
}

func (c *CLI) passphrase(cmd *cobra.Command, file string, isNew bool) (string, error) {
	switch {
	case file == "" && !c.OnTerminal():
		return "", Usage(cmd, "there is no terminal to ask for a passphrase on; give --passphrase-file")
	case file == "" && isNew:
		return c.AskTwice(cmd.Context(), "Passphrase")
	case file == "":
		return c.AskUnseen(cmd.Context(), "Passphrase")
	}
	content, err := os.ReadFile(file)
	if err != nil {
		// Not the path, which may be the secret itself.
		return "", fault.New(fault.InvalidArgument, "--passphrase-file cannot be read: %v", errors.Unwrap(err))
	}
	line, _, _ := strings.Cut(string(text.Decode(content)), "\n")
	return strings.TrimRight(line, "\r"), nil
}
