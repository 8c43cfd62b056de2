package search

import (
	"fmt"
	"hash/crc32"
	"maps"
	"slices"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/state/textindex"
)

// One read of a transcript takes its newest messages, up to these limits. A worker could send them without end.
const (
	mostTextBytes = 16 << 20
	mostPages     = 1000
)

const (
	// mostSourceBytes bounds what the index holds of one source, over all its transcripts and reads.
	mostSourceBytes = 64 << 20
	// Each read and each message count for this much besides their text, so that empty ones are bounded too.
	editOverhead, messageOverhead = 1 << 10, 2
)

var errFull = fmt.Errorf("the index holds at most %d MiB of one session or conversation, and lacks the rest", mostSourceBytes>>20)

// A state says how far a source has been read. It is stored with the source's messages, and holds none of their text.
type state struct {
	Stamp        string            `json:"stamp,omitempty"` // changes when the source may have; empty after a failure
	Undos        int               `json:"undos,omitempty"`
	Conversation string            `json:"conversation,omitempty"` // the name of the session's current transcript
	Anchors      map[string]anchor `json:"anchors,omitempty"`      // by the name of each transcript
	Sizes        map[string]int    `json:"sizes,omitempty"`        // what each transcript counts toward mostSourceBytes
	Full         bool              `json:"full,omitempty"`         // nothing more is read
}

// An anchor is the last message of a transcript that is in the index. As long as that is still in
// its place, the transcript has only grown. The zero value is for a transcript that must be read whole.
type anchor struct {
	Position int64  `json:"position"`
	Sum      uint32 `json:"sum"`
}

func anchorOf(m api.Message) anchor {
	return anchor{m.Position, crc32.ChecksumIEEE([]byte(searchedText(m))) | 1}
}

// searchedText is what was said, and a line for each tool call.
func searchedText(m api.Message) string {
	text := m.Text
	for _, call := range m.Tools {
		text += "\n" + call.Line()
	}
	return text
}

// A reading collects what is new in one source.
type reading struct {
	state
	secrets secrets
	edits   []textindex.Edit
}

func newReading(last state, hide secrets) *reading {
	r := &reading{state: last, secrets: hide}
	r.Stamp, r.Anchors, r.Sizes = "", map[string]anchor{}, map[string]int{}
	maps.Copy(r.Anchors, last.Anchors)
	maps.Copy(r.Sizes, last.Sizes)
	return r
}

func (r *reading) differsFrom(last state) bool {
	return len(r.edits) > 0 || r.Stamp != last.Stamp || r.Undos != last.Undos || r.Conversation != last.Conversation || r.Full != last.Full
}

// read takes in what a transcript has gained. If it has changed in another way, it replaces what the
// index has. But a copy that may be behind the index never takes anything out.
func (r *reading) read(name string, pages api.Pager, mayBeBehind bool) error {
	if r.Full {
		return errFull
	}
	last := r.Anchors[name]
	messages, err := messagesFrom(pages, last.Position)
	if err != nil {
		return err
	}
	edit := textindex.Edit{Name: name}
	switch grown := len(messages) > 0 && anchorOf(messages[0]) == last; {
	case grown && len(messages) == 1, !grown && mayBeBehind && last != anchor{}:
		return nil
	case grown:
		messages = messages[1:]
	case last.Position > 0:
		if messages, err = messagesFrom(pages, 0); err != nil {
			return err
		}
		fallthrough
	default:
		edit.Replace = true
	}
	if len(messages) == 0 {
		r.remove(name)
		return nil
	}
	for _, m := range messages {
		edit.Messages = append(edit.Messages, r.secrets.indexed(m))
	}
	if !r.count(edit) {
		r.Full = true
		return errFull
	}
	r.Anchors[name], r.edits = anchorOf(messages[len(messages)-1]), append(r.edits, edit)
	return nil
}

// count adds an edit to the source's size, if there is room for it.
func (r *reading) count(edit textindex.Edit) (fits bool) {
	size, others := editOverhead+len(edit.Name), 0
	for _, m := range edit.Messages {
		size += messageOverhead + len(m.Text)
	}
	if !edit.Replace {
		size += r.Sizes[edit.Name]
	}
	for name, other := range r.Sizes {
		if name != edit.Name {
			others += other
		}
	}
	if fits = size+others <= mostSourceBytes; fits {
		r.Sizes[edit.Name] = size
	}
	return fits
}

// remove takes a transcript out of the index.
func (r *reading) remove(name string) {
	if _, indexed := r.Anchors[name]; indexed {
		delete(r.Anchors, name)
		delete(r.Sizes, name)
		r.edits = append(r.edits, textindex.Edit{Name: name, Replace: true})
	}
}

// messagesFrom returns the messages at a position and after it, oldest first.
func messagesFrom(read api.Pager, position int64) ([]api.Message, error) {
	var pages [][]api.Message
	room := mostTextBytes
	for page, err := range read.Backward(api.PageRequest{From: position, Limit: api.MostPageMessages}) {
		if err != nil {
			return nil, err
		}
		for _, m := range page.Messages {
			room -= m.Size()
		}
		if pages = append(pages, page.Messages); room <= 0 || len(pages) == mostPages {
			break
		}
	}
	slices.Reverse(pages)
	return slices.Concat(pages...), nil
}
