package spec

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"crib/internal/yamlfile"
)

// maxFiles bounds the search for paths that conflict.
const maxFiles = 1000

// Files has the content of each by its path on the node.
type Files map[string][]byte

func files(field *Files) value {
	v := fieldValue(field, Form{Types: []string{"object"}, Elements: &Form{Types: []string{"string"}}})
	v.read = yamlfile.Map("text by path, such as {/etc/kubernetes/a.conf: text}", field.read)
	v.set = func(text string) error { return json.Unmarshal([]byte(text), field) }
	v.texts = func() []string {
		if len(*field) == 0 {
			return nil
		}
		text, _ := json.Marshal(*field) // it has only plain data
		return []string{string(text)}
	}
	return v
}

func (f *Files) read(path string, node *yaml.Node) error {
	if err := f.checkPath(path); err != nil {
		return err
	}
	var text string
	if err := yamlfile.Text(&text)(node); err != nil {
		return err
	}
	if node.ShortTag() == "!!binary" && node.Decode(&text) != nil {
		return errors.New("what follows !!binary is not base64")
	}
	if *f == nil {
		*f = Files{}
	}
	(*f)[path] = []byte(text)
	return nil
}

// checkPath is for a file that is to be added.
func (f *Files) checkPath(path string) error {
	if !filepath.IsAbs(path) || path != filepath.Clean(path) || path == "/" || strings.Contains(path, "\x00") {
		return errors.New(`want the whole path of a file, such as /etc/kubernetes/a.conf, with no "..", "//" or final "/"`)
	}
	if len(*f) == maxFiles {
		return fmt.Errorf("there are more than %d files", maxFiles)
	}
	for other := range *f {
		if strings.HasPrefix(path, other+"/") || strings.HasPrefix(other, path+"/") {
			return fmt.Errorf("it conflicts with %.100s, since a file cannot be a folder too", other)
		}
	}
	return nil
}
