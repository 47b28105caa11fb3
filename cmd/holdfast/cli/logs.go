package cli

import (
	"cmp"
	"errors"
	"log/slog"

	"github.com/spf13/pflag"
)

// LogOptions say how a command that keeps running writes its log, which goes to standard error.
type LogOptions struct {
	Level slog.Level
	// format is "" to follow -o.
	format string
}

// Flags adds --log-level and --log-format to a command.
func (o *LogOptions) Flags(flags *pflag.FlagSet) {
	flags.TextVar(&o.Level, "log-level", slog.LevelInfo, "the least `level` to log: debug, info, warn or error")
	flags.Func("log-format", "the log's `format`: text or json (default: json with -o json, else text)",
		func(format string) error {
			o.format = format
			if format != "text" && format != "json" {
				return errors.New("it takes text or json")
			}
			return nil
		})
}

// Logger returns the logger that the options describe.
func (o LogOptions) Logger(c *CLI) *slog.Logger {
	options := &slog.HandlerOptions{Level: o.Level}
	if cmp.Or(o.format, c.Output) != "json" {
		return slog.New(slog.NewTextHandler(c.Stderr, options))
	}
	logger := slog.New(slog.NewJSONHandler(c.Stderr, options))
	if o.format == "json" {
		c.errorLog = logger // so that the last line is a record too
	}
	return logger
}
