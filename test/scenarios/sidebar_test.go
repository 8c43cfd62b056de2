package scenarios

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tmux-mj/tmux-mj/test/rig"
)

// sidebars returns the window of each sidebar.
func sidebars(w *rig.World) string {
	return strings.Join(strings.Fields(w.Run("list-panes", "-a", "-F", "#{?@mj-sidebar-pane,#{window_id},}")), " ")
}

func waitForSidebars(t *testing.T, w *rig.World, windows ...string) {
	t.Helper()
	rig.Eventually(t, fmt.Sprint("sidebars in ", windows), func() bool { return sidebars(w) == strings.Join(windows, " ") })
}

func TestTmuxSidebarFollowsTheClientAndGivesTheUsersSplitsBack(t *testing.T) {
	rig.Variants(t, func(t *testing.T, variant rig.Option) {
		w := rig.NewWorld(t, variant)
		me := w.Attach()
		me.Resize(160, 40)
		home := w.Format(me.Pane(), "#{window_id}")
		w.Run("split-window", "-h", "-l", "37", "-t", home, ";", "split-window", "-v", "-l", "9", "-t", home)
		other := w.Run("new-window", "-dPF", "#{window_id}", "-t", "main:")
		layout, focus := w.Format(home, "#{window_layout}"), me.Pane()

		w.Mj("sidebar")
		me.WaitFor("No session is running")
		w.WaitFormat(home, "#{P:#{pane_width} }", "97 29 29 32 ")
		pid := w.Format(home, "#{P:#{?@mj-sidebar-pane,#{pane_pid},}}")
		w.Run("select-window", "-t", other)
		waitForSidebars(t, w, other)
		w.WaitFormat(home, "#{window_layout} #{pane_id}", layout+" "+focus)
		w.WaitFormat(other, "#{P:#{?@mj-sidebar-pane,#{pane_pid},}}:#{@mj-sidebar-pane}", pid+":")

		// A zoomed window stays zoomed, whether the sidebar would come or go.
		w.Run("resize-pane", "-Z", "-t", home, ";", "select-window", "-t", home)
		w.Mj("sidebar", "on")
		w.WaitFormat(home, "#{window_zoomed_flag}", "1")
		w.Run("resize-pane", "-Z", "-t", home)
		waitForSidebars(t, w, home)
		w.Mj("sidebar", "on")
		w.Run("resize-pane", "-Z", "-t", home, ";", "select-window", "-t", other)
		waitForSidebars(t, w, other)
		w.WaitFormat(home, "#{window_layout} #{window_zoomed_flag}", layout+" 1")
		w.Run("resize-pane", "-Z", "-t", home)

		// It holds no window open, keeps its width, and leaves a window that is too narrow.
		w.Run("kill-pane", "-t", other)
		waitForSidebars(t, w, home)
		w.WaitFormat(home, "#{session_windows}", "1")
		me.Resize(120, 30)
		w.WaitFormat(home, "#{P:#{pane_width} }", "66 20 20 32 ")
		me.Resize(60, 30)
		waitForSidebars(t, w)
		me.Resize(160, 40)
		waitForSidebars(t, w, home)

		w.Mj("sidebar")
		w.WaitFormat(home, "#{window_panes} #{pane_id}", "3 "+focus)
		if settings := strings.Join(w.Settings(), "\n") + w.Run("show-options", "-wt", home); strings.Contains(settings, "sidebar-arrange") || strings.Contains(settings, "@mj-layout") {
			t.Errorf("it left:\n%s", settings)
		}
	})
}

func TestTmuxSidebarKeepsItsPlaceWhenTheUserRearrangesAWindow(t *testing.T) {
	rig.Variants(t, func(t *testing.T, variant rig.Option) {
		w := rig.NewWorld(t, variant)
		me := w.Attach()
		me.Resize(160, 40)
		first := me.Pane()
		home := w.Format(first, "#{window_id}")
		second := w.Run("split-window", "-hPF", "#{pane_id}", "-l", "37", "-t", home)
		sidebar := func(state string) { w.Mj("sidebar", state) } // which also waits for the hooks
		want := func(after, layout string) {
			t.Helper()
			if got := strings.Join(strings.Fields(w.Run("list-panes", "-t", home, "-F", "#{pane_left}+#{pane_width}#{?@mj-sidebar-pane,s,}")), " "); got != layout {
				t.Fatalf("after %s the panes are at %s, want %s", after, got, layout)
			}
		}

		sidebar("on")
		w.Run("swap-pane", "-D", "-t", second)
		sidebar("on")
		want("a swap", "0+97 98+29 128+32s")
		w.Run("rotate-window", "-t", home)
		sidebar("off")
		want("a rotation", "0+122 123+37")
		sidebar("on")
		for _, c := range [][2]string{{"even-vertical", "0+127 0+127 128+32s"}, {"even-horizontal", "0+63 64+63 128+32s"}} {
			w.Run("select-layout", "-t", home, c[0])
			sidebar("on")
			want(c[0], c[1])
		}

		// The pane that had the focus before is the sidebar.
		extra := w.Run("split-window", "-PF", "#{pane_id}", "-t", first)
		sidebar("on")
		w.Run("select-pane", "-t", home+".{right}", ";", "select-pane", "-t", extra, ";", "kill-pane", "-t", extra)
		w.WaitFormat(home, "#{window_panes}:#{@mj-sidebar-pane}", "3:")

		// This pane's index comes between the others, and its place after them.
		sidebar("off")
		w.Run("join-pane", "-fh", "-l", "40", "-s", w.Run("new-window", "-dPF", "#{pane_id}", "-t", "main:"), "-t", home+".{left}")
		layout := w.Run("list-panes", "-t", home, "-F", "#{pane_id} #{pane_left}+#{pane_width}")
		sidebar("on")
		sidebar("off")
		if now := w.Run("list-panes", "-t", home, "-F", "#{pane_id} #{pane_left}+#{pane_width}"); now != layout {
			t.Errorf("the sidebar made\n%s\nof\n%s", now, layout)
		}
	})
}

func TestTheSidebarSaysWhatIsAboveItsTopAndUsesAllItsRoom(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.Conf("set -g @mj-sidebar on"))
	project := w.Project("app")
	for _, title := range []string{"one", "two", "three", "four"} {
		w.New(project, "--title", title)
	}
	me := w.Attach()
	me.Resize(100, 11)
	me.WaitFor("2 more")
	me.Prefix("o")
	me.Press("j", "j", "j", "j")
	me.WaitFor("▌4", "2 above")
	me.Snap("sidebar-scrolled")
	me.Resize(100, 30)
	me.WaitFor(" 1 ", "▌4")
	me.WaitGone("above")
}

func TestTmuxSidebarShowsWhatAgentsAskAndGoesToThem(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t, rig.Conf("set -g @mj-sidebar on", "set -g mouse on"))
	project := w.Project("app")
	first, second := w.New(project, "--title", "Round the prices"), w.New(project, "--title", "Fix the 日本語 login")
	me := w.Attach()
	home := me.Pane()
	me.WaitFor("Round the prices", "idle mj/round-the-prices")
	w.Mj("send", second.ID, "mj-worker status waiting 'May I run the database migrations on staging?'; read -r _")
	me.WaitFor("1 Fix the", "! waiting", "May I run the database")
	me.Snap("sidebar")

	me.Click("Round the prices")
	me.WaitIn(w.Window(first.ID))
	waitForSidebars(t, w, w.Format(me.Pane(), "#{window_id}"))
	w.WaitFormat(home, "#{pane_active}", "1")
	me.WaitFor("▌2 Round the prices")
	me.Prefix("o")
	w.WaitFormat(w.Window(first.ID), "#{pane_active}", "0")
	me.Press("k", "Enter")
	me.WaitIn(w.Window(second.ID))

	// A second client in another tmux session gets its own, which goes when it does.
	you := w.AttachTo("main")
	you.WaitFor("Round the prices", "! waiting")
	waitForSidebars(t, w, w.Format(home, "#{window_id}"), w.Format(me.Pane(), "#{window_id}"))
	w.Mj("sidebar", "on") // which waits for the hooks
	layout := w.Format(home, "#{window_layout}")
	saved := w.Write("saved", fmt.Sprintf("pane\tmain\t0\t1\t:*\t0\npane\tmain\t0\t1\t:*\t1\nwindow\tmain\t0\t:sh\t1\t:*\t%s\t:\n", layout))
	w.Mj("tmux-resurrect", saved)
	you.Close()
	waitForSidebars(t, w, w.Format(me.Pane(), "#{window_id}"))
	w.Mj("sidebar", "on")
	if want := fmt.Sprintf("pane\tmain\t0\t1\t:*\t0\nwindow\tmain\t0\t:sh\t1\t:*\t%s\t:\n", w.Format(home, "#{window_layout}")); w.Read(saved) != want {
		t.Errorf("tmux-resurrect would restore\n%s\nwant\n%s", w.Read(saved), want)
	}

	me.Prefix(":")
	me.WaitFor("Palette")
	me.Type("sidebar")
	me.WaitFor("Show or hide the sidebar")
	me.Press("Enter")
	waitForSidebars(t, w)
}

func TestASidebarThatCannotStartSaysWhy(t *testing.T) {
	t.Parallel()
	w := rig.NewWorld(t)
	w.Write(w.Data+"/mj.sqlite3", strings.Repeat("not a store ", 500))
	me := w.Attach()
	w.Mj("sidebar")
	me.WaitFor("try again")
	if said := w.Run("capture-pane", "-Jp", "-t", "main:.{right}"); !strings.Contains(said, "damaged") {
		t.Errorf("it says %s", said)
	}

	w.Mj("sidebar", "off")
	w.Run("set-option", "-g", "default-terminal", "nonesuch")
	w.Mj("sidebar", "on")
	me.WaitFor("this needs a terminal", "try again")
}
