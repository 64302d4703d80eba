package web

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"crib/lab/trace"
)

// BatchEvents is how many events the page parses at a time.
const BatchEvents = 500

//go:embed page
var files embed.FS

// PageWriter writes the page and its events as one file, which needs no server. It keeps no event in memory.
type PageWriter struct {
	w    io.Writer
	tail string // what follows the events
}

// NewPageWriter writes the start of the page.
func NewPageWriter(w io.Writer) (*PageWriter, error) {
	head, tail := page(false)
	_, err := io.WriteString(w, head)
	return &PageWriter{w, tail}, err
}

// Write adds events to the page.
func (p *PageWriter) Write(events []trace.Event) error {
	for batch := range slices.Chunk(events, BatchEvents) {
		data, err := json.Marshal(markSecrets(batch)) // this escapes "<", so no event can close the script element
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintf(p.w, "<script type=\"application/json\" class=\"batch\">%s</script>\n", data); err != nil {
			return err
		}
	}
	return nil
}

// markSecrets sets the field from which the page knows to warn its reader.
func markSecrets(events []trace.Event) []trace.Event {
	events = slices.Clone(events)
	for i := range events {
		events[i].Secrets = events[i].HasSecrets()
	}
	return events
}

// Close writes the end of the page.
func (p *PageWriter) Close() error {
	_, err := io.WriteString(p.w, p.tail)
	return err
}

// page fills in index.html, and returns what comes before and after the events.
// Everything is inline, so a served page and a saved one are the same.
//
// It avoids html/template, which calls methods by name through reflection. That makes the linker
// keep every method of every type: 6 MB more for each of crib's processes to map.
func page(served bool) (head, tail string) {
	style := read("style.css", "lives.css")
	script := read("words.js", "timeline.js", "diagram.js", "detail.js", "lives.js", "chart.js", "filters.js", "main.js")
	connect := "'none'"
	if served {
		connect = "'self'"
	}
	// Only this style and this script run, and the script cannot turn a string into markup.
	policy := fmt.Sprintf("default-src 'none'; style-src %s; script-src %s; connect-src %s; img-src data:; "+
		"base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'", hash(style), hash(script), connect)
	blanks := strings.NewReplacer(
		"{{policy}}", policy, "{{style}}", style, "{{served}}", strconv.FormatBool(served),
		"{{glossary}}", read("glossary.json"), "{{script}}", script,
	)
	head, tail, _ = strings.Cut(read("index.html"), "{{batches}}")
	return blanks.Replace(head), blanks.Replace(tail)
}

func read(names ...string) string {
	var text strings.Builder
	for _, name := range names {
		data, err := files.ReadFile("page/" + name)
		if err != nil {
			panic(err) // it is compiled in
		}
		text.Write(data)
	}
	return text.String()
}

func hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
