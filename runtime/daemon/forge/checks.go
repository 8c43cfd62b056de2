package forge

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/google/go-github/v90/github"
	"golang.org/x/sync/errgroup"

	"github.com/tmux-mj/tmux-mj/runtime/api"
)

const (
	pageSize     = 100
	mostItems    = 1000 // of any list that has pages
	mostFailures = 50
	mostLogs     = 8
	logsAtOnce   = 4         // few, since GitHub allows an account 100 concurrent requests in all
	largestLog   = 256 << 20 // bytes that are read of one
)

// A Check is a check run or a commit status.
type Check struct {
	Name     string
	State    api.ChecksState
	Finished time.Time

	url, summary string
	job          int64 // of GitHub Actions, or 0
	cancelled    bool
}

// checks returns those of a commit. It leaves out a kind that the token may not read.
func (r Repository) checks(ctx context.Context, commit string) (all []Check, err error) {
	page := github.ListOptions{PerPage: pageSize}
	runs, err := collect(r.client.Checks.ListCheckRunsForRefIter(ctx, r.Owner, r.Name, commit, &github.ListCheckRunsOptions{ListOptions: page}))
	if err != nil && !isHidden(err) {
		return nil, r.explain("read the checks", err)
	}
	runs, replacedErr := r.withoutReplaced(ctx, commit, runs)
	if replacedErr != nil {
		return nil, r.explain("read the workflow runs", replacedErr)
	}
	for _, run := range runs {
		all = append(all, checkOf(run))
	}
	statuses, statusErr := collect(r.client.Repositories.ListCombinedStatusIter(ctx, r.Owner, r.Name, commit, &page))
	if statusErr != nil && (err != nil || !isHidden(statusErr)) {
		return nil, r.explain("read the checks", statusErr)
	}
	for _, status := range statuses {
		state := map[string]api.ChecksState{"success": api.ChecksPassing, "pending": api.ChecksPending}[status.GetState()]
		all = append(all, Check{
			Name: oneLine(status.GetContext()), State: cmp.Or(state, api.ChecksFailing), Finished: status.GetUpdatedAt().Time,
			url: oneLine(status.GetTargetURL()), summary: oneLine(status.GetDescription()),
		})
	}
	return all, nil
}

// withoutReplaced leaves out each job that a later run of its workflow has repeated, as after an
// edit of the pull request. GitHub lists both. The name alone won't do: two workflows may share it.
func (r Repository) withoutReplaced(ctx context.Context, commit string, runs []*github.CheckRun) ([]*github.CheckRun, error) {
	names := map[string]bool{}
	for _, run := range runs {
		names[run.GetName()] = true
	}
	if len(names) == len(runs) {
		return runs, nil
	}
	workflowRuns, err := collect(r.client.Actions.ListRepositoryWorkflowRunsIter(ctx, r.Owner, r.Name,
		&github.ListWorkflowRunsOptions{HeadSHA: commit, ExcludePullRequests: true, ListOptions: github.ListOptions{PerPage: pageSize}}))
	if err != nil && !isHidden(err) {
		return nil, err
	}
	origins := map[int64]string{} // by check suite
	for _, w := range workflowRuns {
		origins[w.GetCheckSuiteID()] = fmt.Sprint(w.GetWorkflowID(), " ", w.GetEvent())
	}
	job := func(run *github.CheckRun) [2]string {
		suite := run.GetCheckSuite().GetID()
		return [2]string{cmp.Or(origins[suite], fmt.Sprint(suite)), run.GetName()}
	}
	latestSuite := map[[2]string]int64{}
	for _, run := range runs {
		latestSuite[job(run)] = max(latestSuite[job(run)], run.GetCheckSuite().GetID())
	}
	return slices.DeleteFunc(runs, func(run *github.CheckRun) bool { return run.GetCheckSuite().GetID() < latestSuite[job(run)] }), nil
}

// collect returns the items of a list that has pages, up to a limit.
func collect[Item any](items func(func(Item, error) bool)) (all []Item, err error) {
	for item, err := range items {
		if err != nil {
			return nil, err
		}
		if all = append(all, item); len(all) == mostItems {
			break
		}
	}
	return all, nil
}

func checkOf(run *github.CheckRun) Check {
	output := run.GetOutput()
	c := Check{
		Name: oneLine(run.GetName()), State: api.ChecksFailing, Finished: run.GetCompletedAt().Time, url: oneLine(run.GetHTMLURL()),
		summary: beginning(output.GetTitle()+"\n"+output.GetSummary()+"\n"+output.GetText(), longestComment),
	}
	switch run.GetConclusion() {
	case "success", "neutral", "skipped":
		c.State = api.ChecksPassing
	case "", "stale", "action_required": // the last waits for a person, and no code can fix it
		c.State = api.ChecksPending
	case "cancelled":
		c.cancelled = true
	}
	if run.GetApp().GetSlug() == "github-actions" { // a job has the id of its check run
		c.job = run.GetID()
	}
	return c
}

func sumUp(checks []Check) api.ChecksState {
	for _, state := range []api.ChecksState{api.ChecksFailing, api.ChecksPending, api.ChecksPassing} {
		if slices.ContainsFunc(checks, func(c Check) bool { return c.State == state }) {
			return state
		}
	}
	return ""
}

// Logs returns failed checks, the first few with their logs. A log that can't be read says why.
func (r Repository) Logs(ctx context.Context, failed []Check) []api.FailedCheck {
	all := make([]api.FailedCheck, min(len(failed), mostFailures))
	var reading errgroup.Group
	reading.SetLimit(logsAtOnce)
	for i, c := range failed[:len(all)] {
		all[i] = api.FailedCheck{Name: c.Name, URL: c.url, Log: c.summary}
		if c.job != 0 && i < mostLogs {
			reading.Go(func() (err error) {
				if all[i].Log, err = r.jobLog(ctx, c.job); err != nil {
					all[i].Log = strings.TrimSpace(c.summary + "\n(" + r.explain("read its log", err).Error() + ")")
				}
				return nil
			})
		}
	}
	_ = reading.Wait() // none returns an error
	return all
}

// jobLog follows GitHub's redirect to a signed URL, which gets no token.
func (r Repository) jobLog(ctx context.Context, job int64) (string, error) {
	signed, _, err := r.client.Actions.GetWorkflowJobLogs(ctx, r.Owner, r.Name, job, 1)
	if err != nil {
		return "", err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, signed.String(), nil)
	if err != nil {
		return "", err
	}
	resp, err := (&http.Client{Timeout: requestTimeout}).Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return "", fmt.Errorf("its download ended with %s", resp.Status)
	}
	return endOfLog(io.LimitReader(resp.Body, largestLog))
}

// endOfLog returns the lines of a job's log up to its last error, without their times.
// What follows that is the runner's clean-up.
func endOfLog(log io.Reader) (string, error) {
	var recent, atError []string
	size, lines, continued := 0, bufio.NewReaderSize(log, 2*longestLine), false
	for {
		raw, isCut, err := lines.ReadLine()
		if err == io.EOF {
			break
		} else if err != nil {
			return "", err
		}
		if !continued {
			line := strings.TrimPrefix(string(raw), "\uFEFF")
			stamp, rest, _ := strings.Cut(line, " ")
			if _, err := time.Parse(time.RFC3339Nano, stamp); err == nil {
				line = rest
			}
			for recent, size = append(recent, line), size+len(line)+1; size > longestLog; recent = recent[1:] {
				size -= len(recent[0]) + 1
			}
			if strings.HasPrefix(line, "##[error]") {
				atError = recent
			}
		}
		continued = isCut
	}
	if atError != nil {
		recent = atError
	}
	return plain(strings.Join(recent, "\n")), nil
}
