package spreadsheet

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"unicode/utf16"

	"github.com/richardlehane/mscfb"
)

// This file reads the texts and numbers of an Excel 97 workbook, which is what phpIPAM exports. The format is
// Microsoft's [MS-XLS]: a stream of records, each a type, a length and that many bytes.

const (
	recordFormula       = 0x0006
	recordContinue      = 0x003c
	recordPassword      = 0x002f
	recordSheet         = 0x0085
	recordNumbers       = 0x00bd
	recordSharedStrings = 0x00fc
	recordSharedString  = 0x00fd
	recordNumber        = 0x0203
	recordLabel         = 0x0204
	recordShortNumber   = 0x027e
	recordBegin         = 0x0809

	excel97 = 0x0600
)

// record reads the fields of one record, and of those that continue it. Reading past the end sets short.
type record struct {
	kind  uint16
	parts [][]byte
	short bool
}

func (r *record) bytes(n int) []byte {
	out := make([]byte, 0, min(n, 8))
	for len(out) < n && len(r.parts) > 0 {
		taken := min(n-len(out), len(r.parts[0]))
		out, r.parts[0] = append(out, r.parts[0][:taken]...), r.parts[0][taken:]
		if len(out) < n {
			r.parts = r.parts[1:]
		}
	}
	if len(out) < n {
		r.short = true
		return make([]byte, 8)
	}
	return out
}

func (r *record) uint16() int { return int(binary.LittleEndian.Uint16(r.bytes(2))) }

func (r *record) uint32() uint32 { return binary.LittleEndian.Uint32(r.bytes(4)) }

// text reads a string of some length. Where one goes on in the next record, that starts by saying how wide it is.
func (r *record) text(length int) string {
	const wide, hasPhonetics, hasRuns = 1, 4, 8
	flags, trailer := r.bytes(1)[0], 0
	if flags&hasRuns != 0 {
		trailer += 4 * r.uint16()
	}
	if flags&hasPhonetics != 0 {
		trailer += int(r.uint32())
	}
	var units []uint16
	for len(units) < length && !r.short {
		if len(r.parts[0]) == 0 {
			flags = r.bytes(1)[0]
		}
		if flags&wide != 0 {
			units = append(units, uint16(r.uint16()))
		} else {
			units = append(units, uint16(r.bytes(1)[0]))
		}
	}
	r.bytes(trailer)
	return string(utf16.Decode(units))
}

// shortNumber reads an RK value: 30 bits of an integer or of a float, which may count hundredths.
func (r *record) shortNumber() string {
	const inHundredths, isInteger = 1, 2
	bits := r.uint32()
	number := math.Float64frombits(uint64(bits&^3) << 32)
	if bits&isInteger != 0 {
		number = float64(int32(bits) >> 2)
	}
	if bits&inHundredths != 0 {
		number /= 100
	}
	return strconv.FormatFloat(number, 'f', -1, 64)
}

// oldBook is a workbook as far as it has been read.
type oldBook struct {
	strings []string
	sheets  map[uint32]*oldSheet // those that are not hidden, by their place in the stream
	current *oldSheet
}

type oldSheet struct {
	name  string
	lines map[int][]string
}

func readXLS(content []byte) (grids []grid, _ error) {
	stream := workbookStream(content)
	if len(stream) < 6 || binary.LittleEndian.Uint16(stream[4:]) != excel97 {
		return nil, errDamaged
	}
	book := &oldBook{sheets: map[uint32]*oldSheet{}}
	for offset := 0; offset+4 <= len(stream); {
		r, end := recordAt(stream, offset)
		if err := book.read(r, uint32(offset)); err != nil || r.short {
			return nil, cmp.Or(err, error(errDamaged))
		}
		offset = end
	}
	for _, offset := range slices.Sorted(maps.Keys(book.sheets)) {
		sheet := book.sheets[offset]
		g := grid{name: sheet.name}
		for _, line := range slices.Sorted(maps.Keys(sheet.lines)) {
			if err := g.add(line, sheet.lines[line]); err != nil {
				return nil, err
			}
		}
		grids = append(grids, g)
	}
	return grids, nil
}

// workbookStream returns nil for a file that has none.
func workbookStream(content []byte) []byte {
	container, err := mscfb.New(bytes.NewReader(content))
	if err != nil {
		return nil
	}
	for _, file := range container.File {
		if file.Name == "Workbook" || file.Name == "Book" {
			stream, _ := io.ReadAll(io.LimitReader(file, largestFile)) // a stream that is cut short fails as a record
			return stream
		}
	}
	return nil
}

func recordAt(stream []byte, offset int) (r *record, end int) {
	r = &record{kind: binary.LittleEndian.Uint16(stream[offset:])}
	for end = offset; end+4 <= len(stream); {
		if end > offset && binary.LittleEndian.Uint16(stream[end:]) != recordContinue {
			break
		}
		start := end + 4
		end = start + int(binary.LittleEndian.Uint16(stream[end+2:]))
		r.short = end > len(stream)
		r.parts = append(r.parts, stream[start:min(end, len(stream))])
	}
	return r, end
}

func (b *oldBook) read(r *record, offset uint32) error {
	switch r.kind {
	case recordPassword:
		return errDamaged
	case recordBegin:
		b.current = b.sheets[offset]
	case recordSheet:
		start, hidden := r.uint32(), r.bytes(2)[0] != 0
		if name := r.text(int(r.bytes(1)[0])); !hidden {
			b.sheets[start] = &oldSheet{name: name, lines: map[int][]string{}}
		}
	case recordSharedStrings:
		r.uint32()
		for count := r.uint32(); count > 0 && !r.short; count-- {
			b.strings = append(b.strings, r.text(r.uint16()))
		}
	case recordFormula:
		if b.current != nil {
			return &Error{r.uint16() + 1, "a formula in an .xls file cannot be read; save the workbook as .xlsx"}
		}
	case recordSharedString, recordLabel, recordNumber, recordShortNumber, recordNumbers:
		b.readCells(r)
	}
	return nil
}

func (b *oldBook) readCells(r *record) {
	line, column := r.uint16()+1, r.uint16()
	for more := true; more && !r.short; column++ {
		r.uint16() // its format
		text := b.readValue(r)
		if b.current != nil && column < mostColumns {
			cells := b.current.lines[line]
			cells = append(cells, make([]string, max(0, column+1-len(cells)))...)
			cells[column] = text
			b.current.lines[line] = cells
		}
		more = r.kind == recordNumbers && !r.short && len(r.parts[0]) > 2
	}
}

func (b *oldBook) readValue(r *record) string {
	switch r.kind {
	case recordLabel:
		return r.text(r.uint16())
	case recordNumber:
		return strconv.FormatFloat(math.Float64frombits(binary.LittleEndian.Uint64(r.bytes(8))), 'f', -1, 64)
	case recordSharedString:
		if i := int(r.uint32()); i < len(b.strings) {
			return b.strings[i]
		}
		r.short = true
		return ""
	}
	return r.shortNumber()
}
