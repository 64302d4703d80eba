package report

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"crib/lab/trace"
)

const (
	redacted = "REDACTED"
	// minSecret is the length of the shortest value that is looked for. A shorter one, such as "1", is found everywhere.
	minSecret = 4
)

// looksSecret matches secrets that no object has declared. Its first group is the part that stays.
var looksSecret = []*regexp.Regexp{
	regexp.MustCompile(`()eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*`), // a JSON Web Token, as a service account's is
	regexp.MustCompile(`((?i:authorization): *(?i:bearer|basic) +)[\w.~+/=-]+`),
	regexp.MustCompile(`(--from-literal[= ]['"]?[\w.-]+=['"]?)[^\s'"]+`),
	regexp.MustCompile(`((?i:password|passwd|secret|token|api_?key)=['"]?)[^\s'"&\\]+`),
}

var (
	urlPassword = regexp.MustCompile(`(://[^/\s:@]+:)[^/\s@]+@`)
	privateKey  = regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?-----END [A-Z ]*PRIVATE KEY-----`)
	// jsonString takes a colon along, which shows that the string is a key.
	jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"(?:\s*:)?`)
)

// redactor takes secrets out of text, wherever they have been copied to, as into a command line or a log.
type redactor struct{ known *strings.Replacer }

func newRedactor(sections []Section) redactor {
	var forms []string
	for _, section := range sections {
		secrets := section.Evidence.Secrets
		if section.Scenario != nil {
			secrets = slices.Concat(secrets, section.Scenario.Secrets())
		}
		for _, secret := range secrets {
			forms = append(forms, formsOf(secret)...)
		}
	}
	// A Replacer takes the first that matches, and one secret may begin with another.
	slices.SortFunc(forms, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, form := range forms {
		pairs = append(pairs, form, redacted)
	}
	return redactor{strings.NewReplacer(pairs...)}
}

// formsOf returns the ways in which a value is written in manifests, logs and commands. None has a newline.
func formsOf(secret string) (forms []string) {
	if len(secret) < minSecret {
		return nil
	}
	forms = append(forms, base64.StdEncoding.EncodeToString([]byte(secret)))
	for line := range strings.Lines(secret) {
		line = strings.TrimSpace(line)
		if len(line) < minSecret {
			continue
		}
		inJSON, _ := json.Marshal(line) // any string can be encoded
		forms = append(forms, line,
			unquote(strconv.Quote(line)), unquote(string(inJSON)), strings.ReplaceAll(line, "'", "''"))
	}
	return forms
}

func unquote(quoted string) string { return quoted[1 : len(quoted)-1] }

func (r redactor) text(text string) string {
	text = privateKey.ReplaceAllStringFunc(text, func(key string) string {
		return redacted + strings.Repeat("\n", strings.Count(key, "\n"))
	})
	text = r.known.Replace(text)
	for _, pattern := range looksSecret {
		text = pattern.ReplaceAllString(text, "${1}"+redacted)
	}
	return urlPassword.ReplaceAllString(text, "${1}"+redacted+"@")
}

// events redacts what a pod's spec can get into. The trace has already hidden the fields that are meant for secrets.
func (r redactor) events(events []trace.Event) []trace.Event {
	events = slices.Clone(events)
	for i := range events {
		e := &events[i]
		e.Changes = nil // the text has them too, redacted
		e.Text, e.Message = r.text(e.Text), jsonString.ReplaceAllFunc(e.Message, r.jsonValue)
	}
	return events
}

func (r redactor) jsonValue(quoted []byte) []byte {
	var value string
	if bytes.HasSuffix(quoted, []byte(":")) || json.Unmarshal(quoted, &value) != nil {
		return quoted
	}
	quoted, _ = json.Marshal(r.text(value)) // any string can be encoded
	return quoted
}
