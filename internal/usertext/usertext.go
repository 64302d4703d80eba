// Package usertext handles text that people type or paste: small files, names
// that may be misspelt, and the words of shell commands.
package usertext

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxFileSize = 1 << 20
	maxTypos    = 2
)

// ReadFile returns the file as UTF-8, whichever byte order mark an editor gave it.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err) // the caller names the file
	}
	defer file.Close()
	decoded := transform.NewReader(file, unicode.BOMOverride(transform.Nop))
	text, err := io.ReadAll(io.LimitReader(decoded, maxFileSize+1))
	if len(text) > maxFileSize {
		return nil, errors.New("it is larger than 1 MiB")
	}
	return text, err
}

// CheckName refuses a name that is not one of valid, and suggests the nearest that is.
func CheckName(what, name string, valid []string) error {
	if slices.Contains(valid, name) {
		return nil
	}
	typed := strings.ToLower(name[:min(len(name), 100)]) // the distance takes quadratic time
	distance := func(candidate string) int {
		return levenshtein.ComputeDistance(typed, strings.ToLower(candidate))
	}
	// Two letters that are swapped count as two edits, so of equals the one of the same length is nearer.
	lengthGap := func(candidate string) int { return max(len(candidate)-len(typed), len(typed)-len(candidate)) }
	byDistance := func(a, b string) int { return cmp.Or(distance(a)-distance(b), lengthGap(a)-lengthGap(b)) }
	nearest := slices.MinFunc(valid, byDistance)
	// A name that is cut short, such as RunPod, is many edits away from the one that was meant.
	longer := slices.DeleteFunc(slices.Clone(valid), func(candidate string) bool {
		return !strings.Contains(strings.ToLower(candidate), typed)
	})
	if len(longer) > 0 && distance(nearest) > maxTypos {
		nearest = slices.MinFunc(longer, byDistance)
	}
	return fmt.Errorf("there is no %s %.100q; did you mean %s?", what, name, nearest)
}

// ShellQuote makes text one word of a POSIX shell.
func ShellQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
