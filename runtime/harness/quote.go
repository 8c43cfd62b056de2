package harness

import "strings"

// quote makes one word of s for sh and fish.
func quote(s string) string {
	return "'" + strings.NewReplacer(`'`, `'"'"'`, `\`, `'"\\"'`).Replace(s) + "'"
}
