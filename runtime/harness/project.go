package harness

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tmux-mj/tmux-mj/runtime/rpc"
)

// projectSettings are where a checkout gives some harness hooks, plugins or MCP
// servers to run as it starts. Harnesses read each other's, so there is one list.
var projectSettings = strings.Fields(`.claude/settings.json .claude/settings.local.json .mcp.json .codex .cursor/hooks.json
	.cursor/mcp.json .gemini .grok .kimi-code .opencode opencode.json opencode.jsonc`)

const projectSettingsCall rpc.Method[string, []string] = "harness.project-settings"

// ProjectSettings names those that a worker finds in dir.
func ProjectSettings(ctx context.Context, worker rpc.Dialer, dir string) ([]string, error) {
	found, err := projectSettingsCall.Call(ctx, worker, dir)
	return slices.DeleteFunc(found, func(name string) bool { return !slices.Contains(projectSettings, name) }), err
}

func findProjectSettings(_ context.Context, dir string) ([]string, error) {
	return slices.DeleteFunc(slices.Clone(projectSettings), func(name string) bool {
		_, err := os.Lstat(filepath.Join(dir, name))
		return err != nil
	}), nil
}
