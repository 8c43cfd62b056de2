package plan

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/tmux-mj/tmux-mj/runtime/api"
)

// planIssue makes the prompt and the title from an issue. The user's own prompt follows it,
// and the user's own title comes first.
func (so sources) planIssue(ctx context.Context, p *Plan, number int) error {
	d := &p.Draft
	switch {
	case number == 0:
		return nil
	case number < 0:
		return fmt.Errorf("there is no issue %d: give a number from 1 up", number)
	case !d.Source.Committed:
		return fmt.Errorf("%s is not a Git checkout with a commit, so it has no issues: leave out --issue", d.Project)
	case !(api.Session{Harness: string(p.Profile.Kind)}).TakesFindings():
		return errors.New("a shell would run the issue's text as commands: choose an agent with --profile")
	}
	remote, err := so.checkouts.Remote(ctx, d.Source, 0, "")
	if err != nil {
		return err
	}
	repository, err := so.forges.Open(ctx, remote.ProjectURL)
	if err != nil {
		return err
	}
	issue, err := repository.Issue(ctx, number)
	if err != nil {
		return err
	}
	if d.Prompt = strings.TrimSpace(issue.Prompt + "\n" + d.Prompt); len(d.Prompt) > api.LongestPrompt {
		return api.ErrLongPrompt
	}
	if d.Issue = number; d.Title == "" {
		d.Title, d.Task = strings.TrimSpace(fmt.Sprintf("%d %.60s", number, issue.Title)), issue.Title
	}
	p.Issue, p.Notices, p.Warnings = issue.Title, append(p.Notices, issue.Notices...), append(p.Warnings, issue.Warnings...)
	return nil
}
