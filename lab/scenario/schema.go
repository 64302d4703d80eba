package scenario

import (
	"maps"
	"strings"

	"crib/lab/event"
	"crib/lab/fault"
	"crib/lab/invariant"
	"crib/lab/spec"
)

// JSONSchema is the part of JSON Schema, draft 7, that a scenario needs.
type JSONSchema struct {
	Dialect     string                `json:"$schema,omitempty"`
	Ref         string                `json:"$ref,omitempty"`
	Description string                `json:"description,omitempty"`
	Types       []string              `json:"type,omitempty"`
	Const       int                   `json:"const,omitempty"`
	Enum        []string              `json:"enum,omitempty"`
	Pattern     string                `json:"pattern,omitempty"`
	Required    []string              `json:"required,omitempty"`
	Properties  map[string]JSONSchema `json:"properties,omitempty"`
	Others      *JSONSchema           `json:"additionalProperties,omitempty"`
	Items       *JSONSchema           `json:"items,omitempty"`
	Contains    *JSONSchema           `json:"contains,omitempty"`
	OneOf       []JSONSchema          `json:"oneOf,omitempty"`
	AnyOf       []JSONSchema          `json:"anyOf,omitempty"`
	Not         *JSONSchema           `json:"not,omitempty"`
	Definitions map[string]JSONSchema `json:"definitions,omitempty"`
}

type properties = map[string]JSONSchema

// Schema describes the format to an editor. The parser checks more, such as filters and sizes.
func Schema() JSONSchema {
	invariants := JSONSchema{
		Description: "the promises of Kubernetes to check after the steps",
		OneOf:       []JSONSchema{{Enum: []string{"all"}}, listOf("", JSONSchema{Enum: invariant.Names()})},
	}
	schema := object(`A scenario for "crib test"`, properties{
		"version":    {Description: "the version of this format", Const: Version},
		"title":      text("what a correct Kubernetes does, as a sentence"),
		"link":       text("the address of the bug's report"),
		"cluster":    value("false runs a kubelet alone, on static pods", "boolean"),
		"invariants": invariants,
		"needs":      listOf("what the host must have, or there is no verdict", JSONSchema{Enum: allNeeds}),
		ImagesKey:    listOf("image archives to load first, relative to this file", text("")),
		"steps":      listOf("what to do, in order; without invariants, at least one is an expect", stepSchema()),
	})
	addOptions(schema.Properties)
	schema.AnyOf = []JSONSchema{
		{Properties: properties{"steps": {Contains: &JSONSchema{Required: []string{string(Expect)}}}}},
		{Required: []string{"invariants"}},
	}
	schema.Dialect, schema.Required = "http://json-schema.org/draft-07/schema#", []string{"version", "steps"}
	schema.Definitions = properties{"condition": conditionSchema()}
	return schema
}

func addOptions(top properties) {
	top[spec.NodeKey] = object("the node's shape", properties{})
	for _, o := range spec.Table {
		if o.InScenario != "" && o.Group == spec.Node {
			top[spec.NodeKey].Properties[o.Key] = formSchema(o.InScenario, o.Form())
		} else if o.InScenario != "" {
			top[o.Key] = formSchema(o.InScenario, o.Form())
		}
	}
	added := object("", maps.Clone(top[spec.NodeKey].Properties))
	added.Properties["kubernetes"] = value("the release of this node's kubelet", "string", "number")
	nodes := top["nodes"]
	nodes.Others = &added
	top["nodes"] = nodes
}

func formSchema(description string, form spec.Form) JSONSchema {
	schema := JSONSchema{Description: description, Types: form.Types, Enum: form.Choices}
	if form.Elements != nil && form.Types[0] == "array" {
		schema.Items = new(formSchema("", *form.Elements))
	} else if form.Elements != nil {
		schema.Others = new(formSchema("", *form.Elements))
	}
	return schema
}

func stepSchema() JSONSchema {
	const condition = "#/definitions/condition"
	step := object("", properties{
		"name":    text("what to show in place of the step"),
		"trigger": value(`"crib test --control" leaves this step out`, "boolean"),
		"control": value(`only "crib test --control" takes this step`, "boolean"),
		"static":  value("with apply: the pods are static pods", "boolean"),
		"timeout": duration("with run: how long the command may take (default 5m)"),

		"optional": value("with fault: there is a verdict even if the rule never hits", "boolean"),
		"upset":    value(`with fault: "crib explore" added the rule, so the other steps' commands do not see it`, "boolean"),

		string(Apply): value("apply an object, a list of them, a string of YAML, or {file: PATH}",
			"object", "array", "string"),
		string(Fault):   faultSchema(),
		string(Release): text("let the calls go on that the fault of this name holds"),
		string(Clear):   text("remove the fault of this name"),
		string(Run):     value("run a shell command; crib, kubectl and crictl lead to the sandbox", "string", "boolean"),
		string(Wait):    {Description: "wait for what the scenario needs in order to go on", Ref: condition},
		string(Expect):  {Description: "say what a correct Kubernetes does", Ref: condition},
	})
	maps.Copy(step.Properties, eventSchema().Properties)
	for _, action := range actions {
		step.OneOf = append(step.OneOf, JSONSchema{Required: []string{string(action)}})
	}
	return step
}

func conditionSchema() JSONSchema {
	condition := object("", properties{
		"object":    text("an object such as pod/web or node/crib, or a list such as pods"),
		"namespace": text("the object's namespace (default: default)"),
		"that":      value("a jq filter on the object, which is null while there is none", "string", "boolean"),
		"trace":     value("a jq filter on the array of the trace's events so far", "string", "boolean"),
		"run":       value("a shell command that exits 0", "string", "boolean"),
		"within":    duration("how long it may take to hold (default 60s, or no time if there is a for)"),
		"for":       duration("how long it must go on holding"),
		"during": {
			Description: "a shell command or an event, through all of which it must go on holding",
			OneOf:       []JSONSchema{text(""), eventSchema()},
		},
		"fault": text("the name of a fault, which must have taken effect"),
		"hits":  value("with fault: how many times (default 1)", "integer"),
	})
	condition.OneOf = []JSONSchema{
		{Required: []string{"object", "that"}},
		{Required: []string{"trace"}},
		{Required: []string{"run"}},
		{Required: []string{"fault"}},
	}
	return condition
}

func eventSchema() JSONSchema {
	keys := properties{string(Do): {Description: "make this event happen to the node", Enum: event.Names()}}
	for _, p := range event.Params {
		keys[string(p.Key)] = text("with do, " + strings.ReplaceAll(p.Usage, "`", ""))
		if p.IsInteger {
			keys[string(p.Key)] = value(keys[string(p.Key)].Description, "integer")
		}
	}
	schema := object("", keys)
	schema.Required = []string{string(Do)}
	return schema
}

func faultSchema() JSONSchema {
	keys := properties{}
	for _, key := range fault.Keys() {
		keys[key.Name] = JSONSchema{Description: key.Usage, Types: key.Type.JSONTypes(), Enum: key.Choices}
	}
	rule := object("add a fault rule", keys)
	rule.Required = []string{"method"}
	return rule
}

func value(description string, types ...string) JSONSchema {
	return JSONSchema{Description: description, Types: types}
}

func text(description string) JSONSchema { return value(description, "string") }

func duration(description string) JSONSchema {
	schema := text(description)
	schema.Pattern = `^([0-9.]+(ns|us|µs|ms|s|m|h))+$`
	return schema
}

// object has these keys and no others: for those, it has the schema that nothing matches.
func object(description string, keys properties) JSONSchema {
	schema := mapOf(description, JSONSchema{Not: &JSONSchema{}})
	schema.Properties = keys
	return schema
}

func mapOf(description string, values JSONSchema) JSONSchema {
	return JSONSchema{Description: description, Types: []string{"object"}, Others: &values}
}

func listOf(description string, items JSONSchema) JSONSchema {
	return JSONSchema{Description: description, Types: []string{"array"}, Items: &items}
}
