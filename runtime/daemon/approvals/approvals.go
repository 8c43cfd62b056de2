// Package approvals is the inbox of agents' requests. The workers and gateways own the requests,
// so none is lost with a daemon.
package approvals

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/agent"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/record"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/registry"
	"github.com/tmux-mj/tmux-mj/runtime/once"
	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
)

// An Inbox serves the calls about approvals.
type Inbox struct {
	Registry *registry.Registry
	Agents   *agent.Agents

	answers once.Requests[api.Decision, api.Approval] // for gateways and old workers, which remember no request ids
}

// pending returns the requests of the workers that are within reach, oldest first.
func (in *Inbox) pending() []api.Approval {
	all := []api.Approval{}
	in.Registry.EachLive(func(r *record.Record) {
		if r.Phase != record.Running || r.Activity == api.Unreachable {
			return
		}
		for _, a := range requestsOf(r) {
			a.Session, a.Title = r.ID, r.Title
			all = append(all, a)
		}
	})
	for i, a := range all {
		all[i] = forDisplay(a)
	}
	slices.SortFunc(all, func(a, b api.Approval) int { return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.ID, b.ID)) })
	return all
}

// forDisplay makes a worker's request safe to show, and fills in what a worker of the first release leaves out.
func forDisplay(a api.Approval) api.Approval {
	if a.Kind == "" && a.Answerable {
		a.Kind, a.Choices = api.KindPermission, api.YesOrNo()
	}
	a.Kind = cmp.Or(a.Kind, api.KindDialog)
	a.Summary, a.Text = escapeInvisible(a.Kind, a.Summary), escapeInvisible(a.Kind, a.Text)
	a.Choices = slices.Clone(a.Choices)
	for i, c := range a.Choices {
		a.Choices[i].Label, a.Choices[i].Detail = escapeInvisible(a.Kind, c.Label), escapeInvisible(a.Kind, c.Detail)
	}
	return a
}

// escapeInvisible spells out the characters with which a request could hide or reorder a part of itself. In a
// command or a change those include blanks that only look like a space: after one, # starts no comment.
func escapeInvisible(kind api.ApprovalKind, text string) string {
	var out strings.Builder
	for _, r := range text {
		hides := unicode.In(r, unicode.Cc, unicode.Bidi_Control) || kind == api.KindPermission && !unicode.IsPrint(r)
		if hides && r != '\n' && r != '\t' {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// List serves [api.Approvals].
func (in *Inbox) List(context.Context, rpc.None) ([]api.Approval, error) { return in.pending(), nil }

// Watch serves [api.WatchApprovals].
func (in *Inbox) Watch(ctx context.Context, _ rpc.None, send func([]api.Approval) error) error {
	var sent []api.Approval
	for w := in.Registry.Watch(ctx, ""); ; {
		if err := w.Next(ctx); err != nil {
			return err
		}
		if now := in.pending(); sent == nil || !reflect.DeepEqual(now, sent) {
			if err := send(now); err != nil {
				return err
			}
			sent = now
		}
	}
}

// Answer serves [api.Answer]. The worker decides which answer is the first. It returns
// once the request has left the inbox, so that a script's next look is true.
func (in *Inbox) Answer(ctx context.Context, d api.Decision) (api.Approval, error) {
	if d.Session == "" {
		if d.RequestID != "" {
			return api.Approval{}, errors.New("an answer with a request id must name its session too")
		}
		open, err := in.find(d)
		if err != nil {
			return open, err
		}
		d.Session = open.Session
	}
	s, worker, err := in.Agents.Find(d.Session)
	if err != nil {
		return api.Approval{}, err
	}
	d.Session = s.ID
	var answered api.Approval
	if isGatewayID(d.ID) {
		answered, _, err = in.answers.Do(ctx, d.RequestID, d, in.answerGateway)
	} else if answered, err = protocol.Decide.Call(ctx, worker, d); errors.Is(err, rpc.ErrUnknownMethod) {
		answered, _, err = in.answers.Do(ctx, d.RequestID, d, in.answerYesOrNo)
	}
	if errors.Is(err, rpc.ErrLost) {
		err = fmt.Errorf("%w; the list of approvals shows whether the answer arrived", err)
	}
	if err != nil {
		return api.Approval{}, err
	}
	for w := in.Registry.Watch(ctx, s.ID); w.Next(ctx) == nil; {
		if _, err := in.find(d); err != nil {
			break
		}
	}
	answered.Session, answered.Title = s.ID, s.Record().Title
	return forDisplay(answered), nil
}

// find returns the open request that d answers.
func (in *Inbox) find(d api.Decision) (api.Approval, error) {
	for _, a := range in.pending() {
		if a.ID == d.ID && (d.Session == "" || d.Session == a.Session) {
			return a, nil
		}
	}
	for _, a := range in.pending() { // only an id says which request its caller has read
		if d.ID == a.Title || len(d.ID) > 1 && strings.HasPrefix(a.Session, d.ID) {
			return api.Approval{}, api.ErrStale.Errorf("%q is a session: give the id of its request, %s, which `mj approvals` shows in full", d.ID, a.ID)
		}
	}
	return api.Approval{}, api.ErrStale.Errorf("no request %q is open: it has been answered or withdrawn, or its machine is out of reach", d.ID)
}

// resolve returns the open request that d answers, and d as that request reads it.
func (in *Inbox) resolve(d api.Decision) (open api.Approval, _ api.Decision, err error) {
	if open, err = in.find(d); err == nil {
		d, err = d.Resolve(open)
	}
	return open, d, err
}

// answerYesOrNo answers through a worker of the first release, which reads only Decision.Allow.
func (in *Inbox) answerYesOrNo(ctx context.Context, d api.Decision) (api.Approval, error) {
	open, d, err := in.resolve(d)
	if err != nil {
		return open, err
	}
	_, worker, err := in.Agents.Find(d.Session)
	if err == nil {
		_, err = protocol.Answer.Call(ctx, worker, d)
	}
	return open, err
}
