// Package textindex finds any text within messages, with SQLite's full-text index. It holds only
// copies, so a file that is damaged or of another format is deleted and made again.
//
// Messages are stored in chunks of a few KiB. The full-text index has, for each chunk, every run of up
// to four characters in it. That narrows a search to a few chunks, which are then read. No step needs
// to know where a word ends, so all scripts are treated alike.
package textindex

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"sync"
	"unicode"

	"golang.org/x/text/unicode/norm"
	"zombiezen.com/go/sqlite"
	"zombiezen.com/go/sqlite/sqlitex"
)

const schema = `
CREATE TABLE sources (
	id    INTEGER PRIMARY KEY,
	key   TEXT NOT NULL UNIQUE,
	state BLOB NOT NULL
);
CREATE TABLE chunks (
	id     INTEGER PRIMARY KEY,
	source INTEGER, -- this and the rest are NULL once the chunk is erased
	name   TEXT,
	text   TEXT
);
CREATE INDEX chunks_of_source ON chunks (source, name);
CREATE VIRTUAL TABLE grams USING fts5 (tokens, content = '', detail = none, columnsize = 0, tokenize = ascii);
INSERT INTO grams (grams, rank) VALUES ('secure-delete', 1);
`

// version must change with the schema, with the tokens that a text gives, and with what callers keep out of the index.
const version = 3

// format is kept in SQLite's user_version. The tokens also depend on the tables of Unicode.
func format() int64 {
	return int64(crc32.ChecksumIEEE(fmt.Append(nil, version, unicode.Version, norm.Version)) >> 1)
}

// ErrUnusable means that the index must be made again: [Index.Discard] it, and then [Open] it.
var ErrUnusable = errors.New("the search index is damaged or was deleted")

// An Index is safe for concurrent use. A search does not wait for a write.
type Index struct {
	path string
	file fs.FileInfo

	writer, reader connection // whoever needs both locks the writer first
}

type connection struct {
	sync.Mutex
	conn *sqlite.Conn // nil once closed
}

// Open returns the index in an owner-only file. It makes an empty one in place of a file that it can't use.
func Open(path string) (*Index, error) {
	x, err := open(path)
	if errors.Is(err, ErrUnusable) {
		if err = removeFiles(path); err == nil {
			x, err = open(path)
		}
	}
	return x, err
}

func open(path string) (x *Index, err error) {
	// SQLite gives its side files the mode of this one. It deletes a log that it finds beside an empty file.
	f, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	x = &Index{path: path}
	x.file, err = f.Stat()
	if err = errors.Join(err, f.Chmod(0o600), f.Close()); err != nil {
		return nil, err
	}
	if x.writer.conn, err = sqlite.OpenConn(path, sqlite.OpenReadWrite); err == nil {
		err = prepare(x.writer.conn)
	}
	if err == nil {
		x.reader.conn, err = sqlite.OpenConn(path, sqlite.OpenReadOnly)
	}
	if err != nil {
		return nil, errors.Join(x.explain(err), x.Close())
	}
	return x, nil
}

func prepare(conn *sqlite.Conn) error {
	found, err := number(conn, "PRAGMA user_version")
	if err != nil {
		return err
	} else if found != 0 && found != format() {
		return ErrUnusable
	}
	for _, pragma := range []string{"journal_mode = WAL", "synchronous = NORMAL", "secure_delete = ON", "journal_size_limit = 0"} {
		if err := sqlitex.ExecuteTransient(conn, "PRAGMA "+pragma, nil); err != nil {
			return err
		}
	}
	if found == 0 {
		return sqlitex.ExecuteScript(conn, schema+fmt.Sprintf("PRAGMA user_version = %d;", format()), nil)
	}
	return emptyLog(conn) // the last process may have been killed just after it erased something
}

// Close makes every later call fail with [ErrUnusable]. It may be repeated.
func (x *Index) Close() (err error) {
	for _, c := range []*connection{&x.reader, &x.writer} {
		c.Lock()
		if c.conn != nil {
			err = errors.Join(err, c.conn.Close())
		}
		c.conn = nil
		c.Unlock()
	}
	return err
}

// Discard closes the index and deletes its files.
func (x *Index) Discard() error {
	_ = x.Close() // what it could not write is deleted anyway
	return removeFiles(x.path)
}

func removeFiles(path string) error {
	for _, suffix := range []string{"", "-wal", "-shm"} {
		if err := os.Remove(path + suffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// use runs f with the connection to itself. The statement that is running fails when done is closed.
func (x *Index) use(c *connection, done <-chan struct{}, f func(*sqlite.Conn) error) error {
	c.Lock()
	defer c.Unlock()
	if now, err := os.Stat(x.path); c.conn == nil || err != nil || !os.SameFile(now, x.file) {
		return ErrUnusable
	}
	c.conn.SetInterrupt(done)
	defer c.conn.SetInterrupt(nil)
	return x.explain(f(c.conn))
}

// Check returns [ErrUnusable] if the index is closed, or its file is gone.
func (x *Index) Check() error {
	return x.use(&x.writer, nil, func(*sqlite.Conn) error { return nil })
}

// explain names the file in an error of SQLite, and marks one that is about what the file holds.
// A full disk is not. Our statements are constant, so a plain error means that the schema is wrong.
func (x *Index) explain(err error) error {
	if err == nil {
		return nil
	}
	switch code := sqlite.ErrCode(err); code.ToPrimary() {
	case sqlite.ResultCorrupt, sqlite.ResultNotADB, sqlite.ResultError, sqlite.ResultConstraint, sqlite.ResultReadOnly:
		return fmt.Errorf("%w (%s: %w)", ErrUnusable, x.path, err)
	}
	return fmt.Errorf("%s: %w", x.path, err)
}

// execute runs a statement, and calls row, which may be nil, for each row of its result.
func execute(conn *sqlite.Conn, statement string, row func(*sqlite.Stmt), args ...any) error {
	return sqlitex.Execute(conn, statement, &sqlitex.ExecOptions{Args: args, ResultFunc: func(s *sqlite.Stmt) error {
		if row != nil {
			row(s)
		}
		return nil
	}})
}

// number runs a statement whose result is one number.
func number(conn *sqlite.Conn, statement string, args ...any) (n int64, err error) {
	err = execute(conn, statement, func(row *sqlite.Stmt) { n = row.ColumnInt64(0) }, args...)
	return n, err
}

// States returns the last [Change.State] of each source, by its key.
func (x *Index) States() (map[string][]byte, error) {
	states := map[string][]byte{}
	return states, x.use(&x.reader, nil, func(conn *sqlite.Conn) error {
		return execute(conn, "SELECT key, state FROM sources", func(row *sqlite.Stmt) { states[row.ColumnText(0)] = []byte(row.ColumnText(1)) })
	})
}
