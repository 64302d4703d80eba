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

// batchEvents is how many events the page parses at a time.
const batchEvents = 500

//go:embed page
var files embed.FS

// WriteHTML writes the page and the events as one file, which needs no server.
func WriteHTML(w io.Writer, events []trace.Event) error { return writePage(w, false, events) }

// writePage fills in index.html. Everything is inline, so a served page and a saved one are the same.
//
// It avoids html/template, which calls methods by name through reflection. That makes the linker
// keep every method of every type: 6 MB more for each of crib's processes to map.
func writePage(w io.Writer, served bool, events []trace.Event) error {
	var batches strings.Builder
	for batch := range slices.Chunk(events, batchEvents) {
		data, err := json.Marshal(batch) // this escapes "<", so no event can close the script element
		if err != nil {
			return err
		}
		fmt.Fprintf(&batches, "<script type=\"application/json\" class=\"batch\">%s</script>\n", data)
	}
	style, script := read("style.css"), read("words.js", "timeline.js", "diagram.js", "detail.js", "main.js")
	connect := "'none'"
	if served {
		connect = "'self'"
	}
	// Only this style and this script run, and the script cannot turn a string into markup.
	policy := fmt.Sprintf("default-src 'none'; style-src %s; script-src %s; connect-src %s; img-src data:; "+
		"base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'", hash(style), hash(script), connect)
	_, err := strings.NewReplacer(
		"{{policy}}", policy, "{{style}}", style, "{{served}}", strconv.FormatBool(served),
		"{{glossary}}", read("glossary.json"), "{{batches}}", batches.String(), "{{script}}", script,
	).WriteString(w, read("index.html"))
	return err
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
