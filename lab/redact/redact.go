// Package redact takes secrets out of text, wherever they have been copied to, as into a command line or a log.
package redact

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"crib/internal/lazy"
)

// Mark stands in the place of a secret.
const Mark = "REDACTED"

// minLength is the length of the shortest secret that is replaced inside other text. A "1" would match everywhere.
const minLength = 4

// Secrets are known values.
type Secrets struct {
	values  []string                  // the longest comes first, since one may begin with another
	byStart map[[minLength]byte][]int // their indexes, so that one pass over a text finds them all
}

// Of returns the Secrets for those values.
func Of(values []string) Secrets {
	values = slices.DeleteFunc(slices.Clone(values), func(value string) bool { return value == "" })
	slices.SortFunc(values, func(a, b string) int { return len(b) - len(a) })
	s := Secrets{values, map[[minLength]byte][]int{}}
	for i, value := range values {
		if len(value) >= minLength {
			s.byStart[startOf(value)] = append(s.byStart[startOf(value)], i)
		}
	}
	return s
}

func startOf(text string) (start [minLength]byte) {
	copy(start[:], text)
	return start
}

// Text hides each secret in text.
func (s Secrets) Text(text string) string {
	found := map[int]bool{}
	for rest := text; len(rest) >= minLength; rest = rest[1:] {
		for _, i := range s.byStart[startOf(rest)] {
			if strings.HasPrefix(rest, s.values[i]) {
				found[i] = true
			}
		}
	}
	if len(found) == 0 {
		return text
	}
	for _, i := range slices.Sorted(maps.Keys(found)) {
		text = strings.ReplaceAll(text, s.values[i], Mark)
	}
	return text
}

// Words redacts the arguments of a command, in place. It also hides a secret under minLength, if that is a whole
// argument or follows a flag's "=".
func (s Secrets) Words(words []string) {
	for i, word := range words {
		if value := word[strings.Index(word, "=")+1:]; slices.Contains(s.values, value) {
			word = strings.TrimSuffix(word, value) + Mark
		}
		words[i] = s.Text(word)
	}
}

// Forms returns the ways in which a value is written in manifests, logs and commands. None has a newline.
func Forms(secret string) (forms []string) {
	if len(secret) < minLength {
		return nil
	}
	unquote := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	forms = append(forms, base64.StdEncoding.EncodeToString([]byte(secret)))
	for line := range strings.Lines(secret) {
		if line = strings.TrimSpace(line); len(line) >= minLength {
			inJSON, _ := json.Marshal(line) // any string can be encoded
			forms = append(forms, line,
				unquote(strconv.Quote(line)), unquote(string(inJSON)), strings.ReplaceAll(line, "'", "''"))
		}
	}
	return slices.Compact(forms)
}

// likely matches text that looks like a secret. Each pattern has two groups: the text to keep before the secret, and
// after it.
var likely = []func() *regexp.Regexp{
	lazy.Regexp(`()eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*()`), // a JSON Web Token, as a service account's is
	lazy.Regexp(`((?i:authorization): *(?i:bearer|basic) +)[\w.~+/=-]+()`),
	lazy.Regexp(`(--from-literal[= ]['"]?[\w.-]+=['"]?)[^\s'"]+()`),
	lazy.Regexp(`((?i:password|passwd|secret|token|api_?key)=['"]?)[^\s'"&\\]+()`),
	lazy.Regexp(`(://[^/\s:@]+:)[^/\s@]+(@)`),
}

var privateKey = lazy.Regexp(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?-----END [A-Z ]*PRIVATE KEY-----`)

// All is Text, and also hides what looks like a token, a password or a private key. The number of lines stays.
func (s Secrets) All(text string) string {
	text = s.Text(privateKey().ReplaceAllStringFunc(text, func(key string) string {
		return Mark + strings.Repeat("\n", strings.Count(key, "\n"))
	}))
	for _, pattern := range likely {
		text = pattern().ReplaceAllString(text, "${1}"+Mark+"${2}")
	}
	return text
}
