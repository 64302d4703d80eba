package redact

import "testing"

func TestText(t *testing.T) {
	secrets := Of([]string{"abcd", "abcdef", "cdefghij", "xyz", ""})
	for text, want := range map[string]string{
		"":                "",
		"abc xyz":         "abc xyz",
		"abcd":            Mark,
		"abcde, abcdef.":  Mark + "e, " + Mark + ".",
		"abcdefghij abcd": "ab" + Mark + " " + Mark, // of two that overlap, the longer is hidden whole
	} {
		if got := secrets.Text(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}
