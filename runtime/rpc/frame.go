package rpc

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"slices"
	"sync"
)

// A frame is one byte of kind, four of big-endian length, and the body.
type kind byte

const (
	kindCall     kind = iota + 1 // to the handler, first: method, newline, request
	kindData                     // both ways
	kindEOF                      // both ways: no more data
	kindProgress                 // to the caller: a line for a person
	kindResult                   // to the caller, last
	kindError                    // to the caller, last
)

const (
	headerSize = 5
	dataSize   = 64 << 10

	// MaxBody bounds one request, response or event.
	MaxBody = 64 << 20
)

// frames reads on one goroutine at a time and writes on any.
type frames struct {
	conn io.ReadWriteCloser
	r    *bufio.Reader
	in   bytes.Buffer

	mu  sync.Mutex
	out []byte
}

func newFrames(conn io.ReadWriteCloser) *frames {
	return &frames{conn: conn, r: bufio.NewReader(conn)}
}

// read returns a body that is valid until the next read. Memory is spent on
// the bytes that arrive, never on the length that a peer claims.
func (f *frames) read() (kind, []byte, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(f.r, header[:]); err != nil {
		return 0, nil, lost(err)
	}
	size := int64(binary.BigEndian.Uint32(header[1:]))
	if size > MaxBody {
		return 0, nil, tooLarge(size)
	}
	f.in.Reset()
	if _, err := io.CopyN(&f.in, f.r, size); err != nil {
		return 0, nil, lost(err)
	}
	return kind(header[0]), f.in.Bytes(), nil
}

func (f *frames) write(k kind, body []byte) error {
	if len(body) > MaxBody {
		return tooLarge(int64(len(body)))
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.out = binary.BigEndian.AppendUint32(append(f.out[:0], byte(k)), uint32(len(body)))
	f.out = append(f.out, body...)
	if _, err := f.conn.Write(f.out); err != nil {
		return lost(err)
	}
	return nil
}

func (f *frames) writeData(p []byte) (n int, err error) {
	for chunk := range slices.Chunk(p, dataSize) {
		if err := f.write(kindData, chunk); err != nil {
			return n, err
		}
		n += len(chunk)
	}
	return n, nil
}

const errTooLarge Code = "too large"

func tooLarge(size int64) error {
	return errTooLarge.Errorf("a message of %d bytes is over the limit of %d MiB", size, MaxBody>>20)
}
