package api

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tmux-mj/tmux-mj/runtime/rpc"
)

// ErrConfirm is a question: nothing has been done, and the same request goes
// on once its Consent agrees.
const ErrConfirm rpc.Code = "confirm"

// A Consent is a request's answers. One operation may have several questions,
// and a person's answer is to the one that they were shown.
type Consent struct {
	Yes    bool     `json:"yes,omitempty"` // to all
	Agreed []string `json:"agreed,omitempty"`
}

// Agree says yes to an ErrConfirm.
func (c *Consent) Agree(question error) { c.Agreed = append(slices.Clip(c.Agreed), question.Error()) }

// Ask returns the question as an ErrConfirm, unless it has been agreed to.
func (c Consent) Ask(format string, args ...any) error {
	question := fmt.Sprintf(format, args...)
	if c.Yes || slices.ContainsFunc(c.Agreed, func(shown string) bool { return strings.Contains(shown, question) }) {
		return nil
	}
	return ErrConfirm.Errorf("%s", question)
}

// Given is for an operation with one question, which is dear to put.
func (c Consent) Given() bool { return c.Yes || len(c.Agreed) > 0 }
