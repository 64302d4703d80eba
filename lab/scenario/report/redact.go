package report

import (
	"bytes"
	"encoding/json"
	"slices"

	"crib/lab/redact"
	"crib/lab/trace"
)

// redactor knows the secrets of all the runs in a report.
type redactor struct {
	redact.Secrets
	values map[string][]byte // what each JSON string has become; most of a trace's come again and again
}

func newRedactor(sections []Section) redactor {
	var forms []string
	for _, section := range sections {
		secrets := section.Evidence.Secrets
		if section.Scenario != nil {
			secrets = slices.Concat(secrets, section.Scenario.Secrets())
		}
		for _, secret := range secrets {
			forms = append(forms, redact.Forms(secret)...)
		}
	}
	slices.Sort(forms)
	return redactor{redact.Of(slices.Compact(forms)), map[string][]byte{}}
}

// events redacts the fields into which a pod's spec can leak a secret. The trace has already hidden those that are
// meant for secrets.
func (r redactor) events(events []trace.Event) []trace.Event {
	events = slices.Clone(events)
	for i := range events {
		e := &events[i]
		e.Changes = nil // the text has them too, redacted
		e.Text, e.Message = r.All(e.Text), r.message(e.Message)
	}
	return events
}

// message redacts each string of a JSON value, other than its keys.
func (r redactor) message(rest json.RawMessage) (redacted json.RawMessage) {
	for {
		start := bytes.IndexByte(rest, '"')
		if start < 0 {
			return append(redacted, rest...)
		}
		end := start + stringLength(rest[start:])
		quoted := []byte(rest[start:end])
		if isKey := bytes.HasPrefix(bytes.TrimSpace(rest[end:]), []byte(":")); !isKey {
			quoted = r.jsonValue(quoted)
		}
		redacted, rest = append(append(redacted, rest[:start]...), quoted...), rest[end:]
	}
}

// stringLength measures the JSON string at the start of text, with its quotes.
func stringLength(text []byte) int {
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return len(text)
}

func (r redactor) jsonValue(quoted []byte) []byte {
	redacted, isKnown := r.values[string(quoted)]
	if !isKnown {
		var value string
		_ = json.Unmarshal(quoted, &value)       // the message was decoded from JSON
		redacted, _ = json.Marshal(r.All(value)) // any string can be encoded
		r.values[string(quoted)] = redacted
	}
	return redacted
}
