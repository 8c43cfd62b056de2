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
	.cursor/mcp.json .gemini .grok .kimi-code .opencode opencode.json opencode.jsonc tui.json tui.jsonc`)

// IsProjectSetting reports whether a relative path is among them, at any depth.
func IsProjectSetting(name string) bool {
	return slices.ContainsFunc(projectSettings, func(setting string) bool {
		return strings.Contains("/"+strings.ToLower(name)+"/", "/"+setting+"/")
	})
}

const projectSettingsCall rpc.Method[string, []string] = "harness.project-settings"

// ProjectSettings names those that a worker finds in dir, or above it in its checkout.
func ProjectSettings(ctx context.Context, worker rpc.Dialer, dir string) ([]string, error) {
	found, err := projectSettingsCall.Call(ctx, worker, dir)
	return slices.DeleteFunc(found, func(name string) bool { return !slices.Contains(projectSettings, name) }), err
}

func findProjectSettings(_ context.Context, dir string) ([]string, error) {
	dirs := lineage(dir)
	if top := slices.IndexFunc(dirs, isCheckout); top >= 0 {
		dirs = dirs[:top+1]
	}
	return slices.DeleteFunc(slices.Clone(projectSettings), func(name string) bool {
		return !slices.ContainsFunc(dirs, func(dir string) bool {
			_, err := os.Lstat(filepath.Join(dir, name))
			return err == nil
		})
	}), nil
}
