package main

import (
	"cmp"
	"errors"
	"log/slog"

	"github.com/spf13/pflag"
)

// logOptions say how a command that keeps running writes its log, which goes to standard error.
type logOptions struct {
	level slog.Level
	// format is "" to follow -o.
	format string
}

func (o *logOptions) flags(flags *pflag.FlagSet) {
	flags.TextVar(&o.level, "log-level", slog.LevelInfo, "the least `level` to log: debug, info, warn or error")
	flags.Func("log-format", "the log's `format`: text or json (default: json with -o json, else text)",
		func(format string) error {
			o.format = format
			if format != "text" && format != "json" {
				return errors.New("it takes text or json")
			}
			return nil
		})
}

func (o logOptions) logger(c *cli) *slog.Logger {
	options := &slog.HandlerOptions{Level: o.level}
	if cmp.Or(o.format, c.output) != "json" {
		return slog.New(slog.NewTextHandler(c.stderr, options))
	}
	logger := slog.New(slog.NewJSONHandler(c.stderr, options))
	if o.format == "json" {
		c.errorLog = logger // so that the last line is a record too
	}
	return logger
}
