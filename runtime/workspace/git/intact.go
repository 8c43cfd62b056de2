package git

import (
	"bytes"
	"compress/zlib"
	"encoding/hex"
	"io"
	"os"
	"path/filepath"
)

// IsIntact reports whether a loose object, a pack or a pack's index matches its own hash. Git
// does not check that when it only looks an object up.
func IsIntact(file, format string) bool {
	f, err := os.Open(file)
	if err != nil {
		return false
	}
	defer f.Close()
	sum := NewHash(format)
	if dir := filepath.Base(filepath.Dir(file)); dir != "pack" {
		content, err := zlib.NewReader(f)
		if err == nil {
			_, err = io.Copy(sum, content)
		}
		return err == nil && hex.EncodeToString(sum.Sum(nil)) == dir+filepath.Base(file)
	}
	info, err := f.Stat()
	if err == nil {
		_, err = io.CopyN(sum, f, info.Size()-int64(sum.Size()))
	}
	trailer, _ := io.ReadAll(f) // what can't be read does not match
	return err == nil && bytes.Equal(sum.Sum(nil), trailer)
}
