package harness

// dsh is written from dsh-acp's README, and tested against a stand-in.
var dsh = definition{
	Facts: Facts{
		Kind: DSH, Title: "DSH", OnlyACP: true, Rooted: true,
		Unguarded: "has no sandbox, so only its prompts stand between it and the machine",
	},
	homeVariable: "DSH_ACP_DATA_DIR",
	usualHome:    ".dsh-acp",
	settings:     []string{"AGENTS.md"},
	library:      []string{"skills"},
	instructions: "AGENTS.md",
	conversation: []string{"sessions/**"},
	keys:         []string{"DEEPSEEK_API_KEY"},

	bridge: program{name: "dsh-acp", least: "0.4.0", npx: "@brokkai/dsh-acp@0.5.0"},
	policies: map[Policy]controls{
		Guardian:      dshMode("ask"),
		Manual:        dshMode("ask"),
		Unconstrained: dshMode("allow"),
	},
}

// dshMode also sets the option, since a loaded session keeps the mode it had.
func dshMode(mode string) controls {
	return controls{env: []string{"DSH_ACP_PERMISSION_MODE=" + mode}, options: map[string]string{"permission_mode": mode}}
}
