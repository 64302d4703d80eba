package web

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"

	"crib/internal/trace"
)

// batchEvents is how many events the page parses at a time.
const batchEvents = 500

//go:embed page
var files embed.FS

// content is what index.html is filled with. Everything is inline, so a served page and a saved one are the same.
type content struct {
	Served  bool
	Batches [][]trace.Event

	Policy   string
	Style    template.CSS
	Script   template.JS
	Glossary template.JS
}

// WriteHTML writes the page and the events as one file, which needs no server.
func WriteHTML(w io.Writer, events []trace.Event) error {
	return writePage(w, content{Batches: slices.Collect(slices.Chunk(events, batchEvents))})
}

func writePage(w io.Writer, c content) error {
	page, err := template.ParseFS(files, "page/index.html")
	if err != nil {
		return err
	}
	style, script := read("style.css"), read("words.js", "timeline.js", "diagram.js", "detail.js", "main.js")
	connect := "'none'"
	if c.Served {
		connect = "'self'"
	}
	// Only this style and this script run, and the script cannot turn a string into markup.
	c.Policy = fmt.Sprintf("default-src 'none'; style-src %s; script-src %s; connect-src %s; img-src data:; "+
		"base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'", hash(style), hash(script), connect)
	c.Style, c.Script, c.Glossary = template.CSS(style), template.JS(script), template.JS(read("glossary.json"))
	return page.Execute(w, c)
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
