// Package puppet is an ACP agent that does what its prompt says, for the cases
// that no real harness can be made to show. Any test binary that imports it can
// be one. Each line of the prompt is a step, and other lines are skipped:
//
//	say TEXT          add to the answer
//	ask KIND PATH…    announce a tool call, and ask for it without repeating its kind
//	command COMMAND   likewise for a command
//	amend KIND PATH…  say that the last tool call is something else
//	open N SIZE       announce so many tool calls, with titles of that size
//	read|write PATH   use the client's files
//	terminal COMMAND  use the client's terminal
//	run COMMAND       run it without asking; it has the protocol's stream as file 3
//	flood N           send so many thoughts at once
//	wait              until the turn is cancelled
//	stop REASON       end the turn so
//	fail TEXT         end it with an error
//
// The answer has a line for each step: what came of it, or its error.
package puppet

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"

	"github.com/coder/acp-go-sdk"
)

const marker = "be-a-puppet"

// Command returns the arguments that start a puppet. It takes script in place
// of each prompt, if one is given.
func Command(script ...string) []string {
	program, _ := os.Executable() // starting "" will fail
	return append([]string{program, marker}, script...)
}

// Profile returns a puppet's table for config.toml.
func Profile(id string, script ...string) string {
	argv, _ := json.Marshal(Command(script...)) // strings can't fail
	return fmt.Sprintf("[profiles.%s]\nkind = \"command\"\nacp = %s\n", id, argv)
}

func init() {
	if len(os.Args) > 1 && os.Args[1] == marker {
		p := &puppet{cancelled: make(chan struct{}, 1), ready: make(chan struct{})}
		p.conn = acp.NewConnection(p.handle, os.Stdout, os.Stdin)
		close(p.ready)
		<-p.conn.Done()
		os.Exit(0)
	}
}

const session = "puppet-1"

type puppet struct {
	conn             *acp.Connection
	ready, cancelled chan struct{}
	calls            int
}

func (p *puppet) handle(ctx context.Context, method string, params json.RawMessage) (any, *acp.RequestError) {
	<-p.ready
	switch method {
	case acp.AgentMethodInitialize:
		return acp.InitializeResponse{ProtocolVersion: 1, AgentInfo: &acp.Implementation{Name: "puppet", Version: "1"}}, nil
	case acp.AgentMethodSessionNew:
		return acp.NewSessionResponse{SessionId: session}, nil
	case acp.AgentMethodSessionCancel:
		p.cancelled <- struct{}{}
		return nil, nil
	case acp.AgentMethodSessionPrompt:
		var req acp.PromptRequest
		if err := json.Unmarshal(params, &req); err != nil {
			return nil, acp.NewInvalidParams(err.Error())
		}
		script := os.Args[2:]
		if len(script) == 0 {
			script = strings.Split(req.Prompt[0].Text.Text, "\n")
		}
		return p.turn(ctx, script)
	}
	return nil, acp.NewMethodNotFound(method)
}

func (p *puppet) turn(ctx context.Context, script []string) (acp.PromptResponse, *acp.RequestError) {
	var answer []string
	stop := acp.StopReasonEndTurn
	for _, line := range script {
		switch verb, arg, _ := strings.Cut(line, " "); verb {
		case "stop":
			stop = acp.StopReason(arg)
		case "fail":
			return acp.PromptResponse{}, acp.NewInternalError(arg)
		case "wait":
			p.update(ctx, acp.UpdateAgentThoughtText("waiting"))
			<-p.cancelled
			stop = acp.StopReasonCancelled
		case "flood":
			for n, _ := strconv.Atoi(arg); n > 0; n-- {
				p.update(ctx, acp.UpdateAgentThoughtText("."))
			}
		default:
			if outcome, err := p.step(ctx, verb, arg); err != nil {
				answer = append(answer, "error: "+err.Error())
			} else if outcome != "" {
				answer = append(answer, strings.TrimSpace(outcome))
			}
		}
	}
	p.update(ctx, acp.UpdateAgentMessageText(strings.Join(answer, "\n")))
	return acp.PromptResponse{StopReason: stop}, nil
}

func (p *puppet) update(ctx context.Context, u acp.SessionUpdate) {
	_ = p.conn.SendNotification(ctx, acp.ClientMethodSessionUpdate, acp.SessionNotification{SessionId: session, Update: u}) // the client may be gone
}

func (p *puppet) step(ctx context.Context, verb, arg string) (string, error) {
	switch verb {
	case "say":
		return arg, nil
	case "ask":
		kind, locations := kindAndLocations(arg)
		return p.ask(ctx, p.announce(ctx, arg, acp.WithStartKind(kind), acp.WithStartLocations(locations)))
	case "command":
		input, _ := json.Marshal(map[string]string{"command": arg}) // strings can't fail
		return p.ask(ctx, p.announce(ctx, arg, acp.WithStartKind(acp.ToolKindExecute), acp.WithStartRawInput(json.RawMessage(input))))
	case "amend":
		kind, locations := kindAndLocations(arg)
		p.update(ctx, acp.UpdateToolCall(acp.ToolCallId(strconv.Itoa(p.calls)), acp.WithUpdateKind(kind), acp.WithUpdateLocations(locations)))
	case "open":
		var n, size int
		_, err := fmt.Sscan(arg, &n, &size)
		for range n {
			p.announce(ctx, strings.Repeat("x", size))
		}
		return "", err
	case "read":
		resp, err := acp.SendRequest[acp.ReadTextFileResponse](p.conn, ctx, acp.ClientMethodFsReadTextFile, acp.ReadTextFileRequest{SessionId: session, Path: arg})
		return resp.Content, err
	case "write":
		return "written", p.conn.SendRequestNoResult(ctx, acp.ClientMethodFsWriteTextFile, acp.WriteTextFileRequest{SessionId: session, Path: arg, Content: "hello\n"})
	case "terminal":
		t, err := acp.SendRequest[acp.CreateTerminalResponse](p.conn, ctx, acp.ClientMethodTerminalCreate, acp.CreateTerminalRequest{SessionId: session, Command: arg})
		if err != nil {
			return "", err
		}
		which := acp.TerminalOutputRequest{SessionId: session, TerminalId: t.TerminalId}
		if err := p.conn.SendRequestNoResult(ctx, acp.ClientMethodTerminalWaitForExit, which); err != nil {
			return "", err
		}
		out, err := acp.SendRequest[acp.TerminalOutputResponse](p.conn, ctx, acp.ClientMethodTerminalOutput, which)
		if err != nil {
			return "", err
		}
		return fmt.Sprint(out.Output, "exit ", *out.ExitStatus.ExitCode), nil
	case "run":
		cmd := exec.Command("/bin/sh", "-c", arg)
		cmd.Stderr, cmd.ExtraFiles = os.Stderr, []*os.File{os.Stdout}
		out, err := cmd.Output()
		return string(out), err
	}
	return "", nil
}

func kindAndLocations(arg string) (kind acp.ToolKind, locations []acp.ToolCallLocation) {
	words := strings.Fields(arg)
	for _, path := range words[1:] {
		locations = append(locations, acp.ToolCallLocation{Path: path})
	}
	return acp.ToolKind(words[0]), locations
}

func (p *puppet) announce(ctx context.Context, title string, opts ...acp.ToolCallStartOpt) acp.ToolCallId {
	p.calls++
	id := acp.ToolCallId(strconv.Itoa(p.calls))
	p.update(ctx, acp.StartToolCall(id, title, opts...))
	return id
}

func (p *puppet) ask(ctx context.Context, id acp.ToolCallId) (string, error) {
	resp, err := acp.SendRequest[acp.RequestPermissionResponse](p.conn, ctx, acp.ClientMethodSessionRequestPermission, acp.RequestPermissionRequest{
		SessionId: session, ToolCall: acp.ToolCallUpdate{ToolCallId: id},
		Options: []acp.PermissionOption{
			{OptionId: "always", Name: "Always", Kind: acp.PermissionOptionKindAllowAlways},
			{OptionId: "rejected", Name: "No", Kind: acp.PermissionOptionKindRejectOnce},
			{OptionId: "allowed", Name: "Yes", Kind: acp.PermissionOptionKindAllowOnce},
		},
	})
	if err != nil || resp.Outcome.Selected == nil {
		return "cancelled", err
	}
	return string(resp.Outcome.Selected.OptionId), nil
}
