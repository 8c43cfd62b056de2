package scenarios

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tmux-mj/tmux-mj/state/config"
	"github.com/tmux-mj/tmux-mj/test/rig"
)

func openSettings(w *rig.World, page string) *rig.Client {
	me := w.Attach()
	me.Resize(80, 24)
	me.Prefix("s")
	me.WaitFor("this computer")
	me.Click(page)
	return me
}

// fillField replaces the text of a form's field.
func fillField(me *rig.Client, label, text string) {
	me.Click(label)
	me.Press("C-u")
	me.Type(text)
}

func wantConfig(t *testing.T, w *rig.World, want string) {
	t.Helper()
	if diff := cmp.Diff(want, w.Read(config.Path(w.Dirs))); diff != "" {
		t.Error(diff)
	}
}

func TestSettingsSavesOnlyWhatWasEditedAndKeepsARefusedForm(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	const mine = "# Mine.\n[targets.roomy]\nkind = 'podman'\npull_policy = 'never'\ncpus = 8 # all of them\nmemory = '8g'\nenvironment = { NPM_TOKEN = { from_secret = 'NPM' } }\n"
	w.Configure(mine)
	before := w.Read(config.Path(w.Dirs))
	me := openSettings(w, "Runtimes")
	me.WaitFor("roomy", "localhost")
	me.Snap("settings-runtimes")
	me.Enter("roomy")
	me.WaitFor("Edit runtime roomy", "NPM from secrets.toml")

	fillField(me, "Memory", "16")
	me.Press("Enter")
	me.WaitFor("only 16 bytes")
	me.Snap("settings-runtime-form")
	wantConfig(t, w, before)

	w.Configure(strings.Replace(mine, "cpus = 8", "cpus = 6", 1)) // in an editor, meanwhile
	me.Enter("g")
	me.WaitFor("Saved roomy")
	wantConfig(t, w, strings.NewReplacer("cpus = 8", "cpus = 6", "'8g'", `"16g"`).Replace(before))
}

func TestADetectedRuntimeIsDisabledWithItsCheckbox(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	project := w.Project("app")
	s := w.New(project, "--title", "busy")
	me := openSettings(w, "Runtimes")
	me.WaitFor("localhost")
	me.Type(" ")
	me.WaitFor("■ disabled")
	rig.Eventually(t, "the daemon to read the file", func() bool { return strings.Contains(w.Mj("targets"), "disabled") })
	w.Refused("disabled", "new", "--profile", "agent", "--target", "localhost", "--cwd", project)
	w.Do(s.ID, "true")

	me.Press("C-x")
	me.WaitFor("Still in use", "busy")
	me.Press("Enter")
	me.Type(" ")
	me.WaitFor("● available")
}

func TestAProfileMadeInSettingsRuns(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	w.Write(".config/tmux-mj/secrets.toml", `GREETING = "from the vault"`)
	me := openSettings(w, "Profiles")
	me.WaitFor("shell")
	me.Snap("settings-profiles")
	me.Press("C-a")
	me.WaitFor("New profile", "~/.claude")
	me.Type("echo")
	me.Press("Tab", "Left", "Enter")
	me.WaitFor("is missing: give the program")
	me.Type(`sh -c 'mj-worker status idle; echo "$GREETING"; exec cat'`)
	me.WaitFor("exec cat")
	me.Click("+ Add a variable")
	me.WaitFor("Variable")
	me.Type("GREETING")
	me.Press("Tab", "Right")
	me.WaitFor("Name there")
	me.Snap("settings-variable")
	me.Press("Enter")
	me.WaitFor("GREETING from secrets.toml")
	me.Press("C-s")
	me.WaitFor("Saved echo")

	w.Mj("targets", "--refresh")
	w.WaitScreen(w.New(w.Project("app"), "--profile", "echo").ID, "from the vault")
}

func TestBundlesAndProjectsAreEditedInSettings(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	const repository = "[[bundles.shop.repositories]]\n"
	const first, second = repository + "id = 'old'\ngithub = 'acme/old'\n\n", repository + "id = 'api' # stays\ngithub = 'git@github.com:acme/api'\n"
	w.Configure(first + second)
	before := w.Read(config.Path(w.Dirs))
	me := openSettings(w, "Projects")
	me.WaitFor("old, api")
	me.Press("Enter")
	fillField(me, "Repository 3", "https://git.example/web.git")
	me.WaitFor("Repository 4")
	me.Snap("settings-bundle")
	fillField(me, "Repository 1", "")
	me.Press("Enter")
	me.WaitFor("api, web")
	before = strings.Replace(before, first+second, "\n"+second+"\n"+repository+"id = \"web\"\nurl = \"https://git.example/web.git\"\n", 1)
	wantConfig(t, w, before)

	me.Press("C-a", "Enter")
	me.WaitFor("New project")
	me.Enter("store")
	me.WaitFor("needs `path` or `bundle`")
	me.Click("For")
	me.WaitGone("Directory")
	me.Click("Setup")
	me.WaitFor("new line")
	me.Enter("npm ci")
	me.Press("C-s")
	me.WaitFor("bundle shop")
	me.Snap("settings-projects")
	wantConfig(t, w, before+"\n[projects.store]\nbundle = \"shop\"\nsetup = \"npm ci\"\n")

	me.Press("C-x")
	me.WaitFor("Remove project store")
	me.Type("y")
	me.WaitGone("store")
	wantConfig(t, w, before)
}

func TestABrokenConfigIsShownAndTheLastGoodOneStaysInForce(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	w.Mj("list")
	me := openSettings(w, "Keys")
	me.Until("the keys", func(screen string) bool { return onOneLine(screen, " g ", "@mj-key-picker") })
	me.Snap("settings-keys")
	me.Click("General")
	me.WaitFor("GitHub token")

	w.Configure("[targets.box]\nkind = 'docker'\nmemroy = '8g'")
	me.WaitFor("config.toml:3", `"memory"?`)
	me.Snap("settings-broken")
	w.Mj("targets", "--refresh")
	w.New(w.Project("app"))
	if r := w.Exec(w.Command("doctor")); r.Code != 1 || !strings.Contains(r.Stdout, "config.toml:3") {
		t.Errorf("doctor said %+v", r)
	}

	w.Configure("")
	me.WaitGone("config.toml:3")
}

func TestTheGeneralSettingsAreSaved(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	w.Configure("")
	before := w.Read(w.Config, "config.toml")
	me := openSettings(w, "General")
	me.WaitFor("GitHub token")
	me.Snap("settings-general")

	me.Press("Down", "Enter")
	me.WaitFor("─ Council ")
	me.Press("Right")
	me.Snap("settings-council")
	me.Press("C-s")
	me.WaitFor("Eitri is agent")

	w.Write("token", "dummy")
	me.Press("Down", "Enter")
	me.WaitFor("Token file")
	me.Snap("settings-token")
	me.Type("~/token")
	me.Press("C-s")
	me.WaitFor("Eitri is agent", "~/token")
	wantConfig(t, w, before+"\n[council]\neitri = \"agent\"\n\n[github]\nsession_token_path = \"~/token\"\n")
}
