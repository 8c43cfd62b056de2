package model

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A call has JSON for its input, unless it is freeform.
type call struct {
	tool     tool
	input    string
	freeform bool
}

// A toolbox is what a harness offers the model.
type toolbox []tool

func (box toolbox) find(names ...string) (tool, bool) {
	for _, name := range names {
		if i := slices.IndexFunc(box, func(t tool) bool { return t.Name == name }); i >= 0 {
			return box[i], true
		}
	}
	return tool{}, false
}

func (box toolbox) call(d directive) (call, bool) {
	switch d.verb {
	case "write":
		return box.write(d.arg)
	case "move":
		from, to, _ := strings.Cut(d.arg, " ")
		return box.patch("*** Update File: " + from + "\n*** Move to: " + to + "\n@@\n-" + Content + "+" + Content)
	case "call":
		name, input, _ := strings.Cut(d.arg, " ")
		return box.named(name, strings.NewReplacer("<<", "[[", ">>", "]]").Replace(input))
	}
	args := map[string]string{"cmd": d.arg}
	if d.verb == "escalate" {
		args["sandbox_permissions"], args["justification"] = "require_escalated", "scripted"
	}
	t, ok := box.find("Bash", "bash", "exec_command", "shell_command", "run_shell_command", "run_command", "run_terminal_command", "run_terminal_cmd")
	switch {
	case !ok:
		return box.javaScript("tools.exec_command", quote(args))
	case t.takes("args"):
		return call{tool: t, input: fmt.Sprintf(`{"command":"sh","args":["-c",%s],"description":"scripted"}`, quote(d.arg))}, true
	}
	args["command"], args["description"] = d.arg, "scripted"
	return t.with(args), true
}

func (box toolbox) write(path string) (call, bool) {
	if t, ok := box.find("Write", "write", "write_file", "search_replace"); ok {
		return t.with(map[string]string{
			"file_path": path, "filePath": path, "path": path,
			"content": Content, "old_string": "", "new_string": Content,
		}), true
	}
	return box.patch("*** Add File: " + path + "\n+" + Content)
}

func (box toolbox) patch(change string) (call, bool) {
	patch := "*** Begin Patch\n" + change + "*** End Patch"
	if t, ok := box.find("apply_patch"); ok {
		return call{tool: t, input: patch, freeform: true}, true
	}
	return box.javaScript("tools.apply_patch", quote(patch))
}

func (box toolbox) named(name, input string) (call, bool) {
	if i := slices.IndexFunc(box, func(t tool) bool { return strings.HasSuffix(t.Name, name) }); i >= 0 {
		return call{tool: box[i], input: input}, true
	}
	if t, ok := box.find("use_tool"); ok { // Grok's way to every MCP server
		return call{tool: t, input: `{"tool_name":` + quote("mj__"+name) + `,"tool_input":` + input + `}`}, true
	}
	return box.javaScript("tools[ALL_TOOLS.find(t => t.name.endsWith("+quote(name)+")).name]", input)
}

// awaited makes Codex see a script through, and background go on to the next meanwhile.
const (
	awaited    = `// @exec: {"yield_time_ms": 600000}` + "\n"
	background = `// @exec: {"yield_time_ms": 1}` + "\n"
)

// javaScript is how Codex's newer models reach every tool.
func (box toolbox) javaScript(function, argument string) (call, bool) {
	t, ok := box.find("exec")
	return call{tool: t, input: awaited + "text(await " + function + "(" + argument + "))", freeform: true}, ok
}

// with calls t with those of the arguments that it takes.
func (t tool) with(args map[string]string) call {
	maps.DeleteFunc(args, func(name, _ string) bool { return !t.takes(name) })
	return call{tool: t, input: quote(args)}
}

func quote[T string | map[string]string](value T) string {
	text, _ := json.Marshal(value) // these types can't fail
	return string(text)
}
