package store

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"sync"

	"github.com/fxamacker/cbor/v2"
)

// entry is one record of the replicated log. On disk it is the format as a varint,
// one byte that says whether the rest is compressed, and then this struct in CBOR.
type entry struct {
	format uint64

	Request string         `cbor:"1,keyasint"`
	RaiseTo uint64         `cbor:"2,keyasint,omitempty"`
	Reads   []versionedRow `cbor:"3,keyasint,omitempty"`
	Writes  []write        `cbor:"4,keyasint,omitempty"`
	Bumps   []string       `cbor:"5,keyasint,omitempty"`
	Appends []link         `cbor:"6,keyasint,omitempty"`
	Trims   []trim         `cbor:"7,keyasint,omitempty"`
}

// trim removes the records of a chained table up to a sequence number.
type trim struct {
	Table   string `cbor:"1,keyasint"`
	Through uint64 `cbor:"2,keyasint"`
}

// versionedRow says what version a row must still have. Version 0 means that it must be absent.
type versionedRow struct {
	Table   string `cbor:"1,keyasint"`
	ID      string `cbor:"2,keyasint"`
	Version uint64 `cbor:"3,keyasint,omitempty"`
}

type write struct {
	Row     versionedRow `cbor:"1,keyasint"`
	Delete  bool         `cbor:"2,keyasint,omitempty"`
	Columns columns      `cbor:"3,keyasint,omitempty"`
}

// columns is a row's map from names to values. It stays encoded, as that takes a quarter of the memory.
type columns = cbor.RawMessage

// decodeColumns makes values hold the row's, and no others.
func decodeColumns(encoded columns, values map[string]any) error {
	clear(values)
	if len(encoded) == 0 {
		return nil
	}
	return entryDecoder.Unmarshal(encoded, &values)
}

type link struct {
	Table string `cbor:"1,keyasint"`
	ID    string `cbor:"2,keyasint"`
	Body  string `cbor:"3,keyasint"`
}

const (
	uncompressed byte = iota
	deflated

	// compressAbove spares small entries the compressor, whose setting up takes longer than their writing.
	compressAbove = 128 << 10
)

// entryDecoder accepts all that encode can write: an entry that is committed must decode.
var entryDecoder, _ = cbor.DecOptions{
	MaxArrayElements: math.MaxInt32,
	IntDec:           cbor.IntDecConvertSignedOrFail,
	UTF8:             cbor.UTF8DecodeInvalid,
}.DecMode()

func (e *entry) isEmpty() bool { return len(e.Writes)+len(e.Appends)+len(e.Trims) == 0 }

func (e *entry) encode() ([]byte, error) {
	header := binary.AppendUvarint(nil, e.format)
	if len(e.Writes)+len(e.Appends) > largeEntry {
		return deflate(header, e.encodeInPieces)
	}
	body, err := cbor.Marshal(e)
	if err != nil || len(body) <= compressAbove {
		return append(append(header, uncompressed), body...), err
	}
	return deflate(header, func(w io.Writer) error {
		_, err := w.Write(body)
		return err
	})
}

// compressors spares each entry the megabyte that one takes.
var compressors = sync.Pool{New: func() any {
	compressor, _ := flate.NewWriter(nil, flate.BestSpeed) // a valid level
	return compressor
}}

func deflate(header []byte, write func(io.Writer) error) ([]byte, error) {
	out := bytes.NewBuffer(append(header, deflated))
	compressor := compressors.Get().(*flate.Writer)
	defer compressors.Put(compressor)
	compressor.Reset(out)
	err := errors.Join(write(compressor), compressor.Close())
	return out.Bytes(), err
}

// encodeInPieces writes what decodes as the struct does, and never holds all of it. The keys are those of its tags.
func (e *entry) encodeInPieces(w io.Writer) error {
	out := cbor.NewEncoder(w)
	field := func(key int, value any) error { return errors.Join(out.Encode(key), out.Encode(value)) }
	return errors.Join(
		out.StartIndefiniteMap(),
		field(1, e.Request),
		field(2, e.RaiseTo),
		encodeList(out, 3, e.Reads),
		encodeList(out, 4, e.Writes),
		field(5, e.Bumps),
		encodeList(out, 6, e.Appends),
		field(7, e.Trims),
		out.EndIndefinite(),
	)
}

func encodeList[T any](out *cbor.Encoder, key int, items []T) error {
	return errors.Join(
		out.Encode(key),
		out.StartIndefiniteArray(),
		each(items, func(item T) error { return out.Encode(item) }),
		out.EndIndefinite(),
	)
}

func decodeEntry(data []byte) (*entry, error) {
	format, n := binary.Uvarint(data)
	if n <= 0 || len(data) == n {
		return nil, errors.New("the entry has no header")
	}
	if err := Supports("the entry", format); err != nil {
		return nil, err
	}
	body := data[n+1:]
	if data[n] == deflated {
		var err error
		body, err = io.ReadAll(flate.NewReader(bytes.NewReader(body)))
		if err != nil {
			return nil, err
		}
	}
	e := &entry{format: format}
	return e, entryDecoder.Unmarshal(body, e)
}
