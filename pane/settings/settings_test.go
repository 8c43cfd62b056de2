package settings

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestAListSurvivesItsField(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		words := rapid.SliceOf(rapid.StringOf(rapid.RuneFrom([]rune("a- \t'\"\\$é\u00a0")))).Draw(t, "words")
		if got, err := splitWords(joinWords(words)); err != nil || !slices.Equal(got, words) {
			t.Fatalf("%s came back as %q, %v", joinWords(words), got, err)
		}
	})
}

func TestHostsAreOfferedFromEveryIncludedFile(t *testing.T) {
	home := t.TempDir()
	for name, text := range map[string]string{
		".ssh/config":       "Include conf.d/* ~/other\r\nHost one two *.wild !not # three\r\n  HostName hidden\r\n",
		".ssh/conf.d/first": "host=included\nInclude config\n",
		"other":             "\tHOST \"quoted\" one",
		"etc/ssh_config":    "Host system\nHost *",
	} {
		path := filepath.Join(home, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if got, want := sshHosts(home, filepath.Join(home, "etc")), []string{"included", "quoted", "one", "two", "system"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
