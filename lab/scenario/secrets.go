package scenario

import (
	"encoding/base64"
	"encoding/json"

	"go.yaml.in/yaml/v3"

	"crib/internal/yamlfile"
)

// Secrets returns the values that the file gives to Secrets and to environment variables.
func (s *Scenario) Secrets() (values []string) {
	for _, step := range s.Steps {
		for _, object := range step.Objects {
			values = append(values, SecretsIn(object.JSON)...)
		}
	}
	return values
}

// SecretsIn returns the data of a Secret, and the value of each environment variable in any other object.
func SecretsIn(object json.RawMessage) (values []string) {
	var secret struct {
		Kind             string
		Data, StringData map[string]string
	}
	_ = json.Unmarshal(object, &secret) // a field of the wrong type is skipped
	if secret.Kind == "Secret" {
		for _, value := range secret.StringData {
			values = append(values, value)
		}
		for _, encoded := range secret.Data {
			value, _ := base64.StdEncoding.DecodeString(encoded) // if it is not base64, it is the value
			values = append(values, encoded, string(value))
		}
		return values
	}
	var tree yaml.Node
	_ = yaml.Unmarshal(object, &tree) // JSON is YAML
	return environmentIn(&tree)
}

// environmentIn looks at every depth, since each kind of workload has its containers somewhere else.
func environmentIn(node *yaml.Node) (values []string) {
	fields, _ := yamlfile.FieldsOf(node, "") // there are none unless node is a mapping
	if env := fields.Find("env"); env != nil {
		var variables []struct{ Value string }
		_ = env.Decode(&variables) // a label may be named env too
		for _, variable := range variables {
			values = append(values, variable.Value)
		}
	}
	for _, child := range node.Content {
		values = append(values, environmentIn(child)...)
	}
	return values
}
