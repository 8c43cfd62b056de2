package model

import (
	"encoding/json"
	"slices"
)

// A request is what the four APIs have in common, under each one's names.
type request struct {
	Model    string
	Stream   bool
	Tools    []tool
	Messages []item
	Input    []item
	Contents []item
	Text     struct{ Format struct{ Type string } }
}

// An item is a message, or a piece of one.
type item struct {
	Role, Type, Text       string
	Content, Parts, Output items
	FunctionResponse       json.RawMessage
	Tools                  []tool
}

// items may be a plain string on the wire.
type items []item

func (list *items) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*[]item)(list)) != nil {
		*list = items{{Text: string(data)}}
		_ = json.Unmarshal(data, &(*list)[0].Text) // anything else stays JSON
	}
	return nil
}

func (it item) pieces() items { return slices.Concat(it.Content, it.Parts, it.Output) }

func (it item) isResult() bool {
	return it.Role == "tool" || it.FunctionResponse != nil ||
		slices.Contains([]string{"tool_result", "function_call_output", "custom_tool_call_output"}, it.Type)
}

func (it item) text() string {
	text := it.Text + string(it.FunctionResponse)
	for _, piece := range it.pieces() {
		text += piece.text()
	}
	return text
}

// A tool is a declaration, or a group of them.
type tool struct {
	Name                             string
	InputSchema                      schema `json:"input_schema"`
	Parameters, ParametersJSONSchema schema
	Function                         *tool
	FunctionDeclarations, Tools      []tool

	namespace string
}

type schema struct{ Properties map[string]json.RawMessage }

func (t tool) takes(parameter string) bool {
	return slices.ContainsFunc([]schema{t.InputSchema, t.Parameters, t.ParametersJSONSchema}, func(s schema) bool {
		return s.Properties[parameter] != nil
	})
}

func (r request) history() []item { return slices.Concat(r.Messages, r.Input, r.Contents) }

func (r request) toolbox() toolbox {
	var all toolbox
	var add func(namespace string, tools []tool)
	add = func(namespace string, tools []tool) {
		for _, t := range tools {
			switch {
			case t.Function != nil:
				all = append(all, *t.Function)
			case t.Tools != nil || t.FunctionDeclarations != nil:
				add(t.Name, slices.Concat(t.Tools, t.FunctionDeclarations))
			case t.Name != "":
				t.namespace = namespace
				all = append(all, t)
			}
		}
	}
	add("", r.Tools)
	for _, it := range r.history() {
		add("", it.Tools)
	}
	return all
}
