package plan

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/environ"
	"github.com/tmux-mj/tmux-mj/runtime/harness"
	"github.com/tmux-mj/tmux-mj/runtime/harness/profile"
)

// planSetup reads the project's own set-up for the harness, and names what can't follow to the target.
// The commands must be planned.
func (so sources) planSetup(ctx context.Context, p *Plan) (err error) {
	p.installs = p.Commands.Prepare+p.Commands.Setup != ""
	d, err := harness.Lookup(p.Profile.Kind)
	if err != nil || !d.Staged() {
		return err
	}
	src := p.Draft.Source
	q := harness.ProjectQuery{Kind: d.Kind, Dir: src.Dir, WithHome: src.Machine != api.LocalMachine}
	if p.Draft.Isolated {
		q.Top = src.Top
	}
	if !q.WithHome {
		q.ProfileHome, q.Path = p.Profile.Home, environ.List(p.Caller.Env).Get("PATH")
		q.KeepsPaths = p.Target.Machine == api.LocalMachine && !p.Traits().Sandboxed
	}
	if q.Dir != "" && (q.Top != "" || q.WithHome) {
		if p.projectSetup, err = profile.ReadProject.Call(ctx, so.fleet.Host(src.Machine), q); err != nil {
			return fmt.Errorf("read the project's settings for %s: %w", d.Title, err)
		}
	}
	references, err := d.ReadSettings(&harness.Launch{Request: p.HarnessRequest(p.Draft)})
	if err != nil {
		return fmt.Errorf("read profile %s: %w", p.Profile.ID, err)
	}
	notices, warnings := p.AddGaps(references.Gaps)
	p.Notices, p.Warnings = append(p.Notices, notices...), append(p.Warnings, warnings...)
	return nil
}

// AddGaps returns what to tell the user about the gaps that are new to the plan.
func (p *Plan) AddGaps(gaps []harness.Gap) (notices, warnings []string) {
	for _, gap := range gaps {
		if slices.Contains(p.gaps, gap) {
			continue
		}
		p.gaps = append(p.gaps, gap)
		if gap.Guard {
			warnings = append(warnings, fmt.Sprintf("A guard will not work on %s: %s.", p.Target.ID, gap.Text))
		} else {
			notices = append(notices, fmt.Sprintf("missing on %s: %s", p.Target.ID, gap.Text))
		}
	}
	return notices, warnings
}

// ApproveMissingGuards asks before the agent runs without a guard, once for each guard and target.
func (p *Plan) ApproveMissingGuards() error {
	var texts, keys []string
	for _, gap := range p.gaps {
		if key := p.Target.ID + ": " + gap.Text; gap.Guard && !slices.Contains(p.Draft.MissingGuards, key) {
			texts, keys = append(texts, gap.Text), append(keys, key)
		}
	}
	if len(texts) == 0 {
		return nil
	}
	if err := p.Consent.Ask("A hook or rule that can refuse the agent's actions will not work on %s:\n  %s\nThe agent would run without it.", p.Target.ID, strings.Join(texts, "\n  ")); err != nil {
		return err
	}
	p.Draft.MissingGuards = slices.Concat(p.Draft.MissingGuards, keys)
	return nil
}
