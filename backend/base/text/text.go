// Package text turns the bytes of a user's file into UTF-8. Every reader of such a file goes through it.
package text

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"unicode/utf8"

	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewReader reads UTF-8, or UTF-16 that starts with a byte order mark, and leaves the mark out.
// Bytes that are not text pass unchanged, so that whoever parses them can say where they are.
func NewReader(source io.Reader) io.Reader {
	return transform.NewReader(source, unicode.BOMOverride(transform.Nop))
}

// Decode is NewReader for a file that is in memory.
func Decode(content []byte) []byte {
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), content) // neither decoder can fail
	return decoded
}

// ErrZeroBytes completes a sentence that starts with the name of a file.
var ErrZeroBytes = errors.New("holds zero bytes, as UTF-16 without a byte order mark does; save it as UTF-8")

// Check fails for a file that would decode to zero bytes, which no text has.
func Check(content []byte) error {
	if bytes.IndexByte(content, 0) >= 0 && bytes.IndexByte(Decode(content), 0) >= 0 {
		return ErrZeroBytes
	}
	return nil
}

// DecodeSheet is Decode for a spreadsheet, which Excel may also save as Windows-1252.
// It fails if the file starts as UTF-8 and goes on as something else.
func DecodeSheet(content []byte) ([]byte, error) {
	// The library looks at one kilobyte and ignores its last character. Plain ASCII would tell it nothing.
	sample := slices.Concat(bytes.TrimLeftFunc(content, isASCII), []byte("\n"))
	found, _, _ := charset.DetermineEncoding(sample, "text/csv")
	decoder := transform.Chain(unicode.BOMOverride(found.NewDecoder()), encoding.UTF8Validator)
	decoded, _, err := transform.Bytes(decoder, content)
	return decoded, err
}

func isASCII(r rune) bool { return r < utf8.RuneSelf }
