package keymap

// A Binding is an action and the key that runs it now.
type Binding struct {
	Action Action
	Key    string // after the prefix, as tmux spells it; empty when it has none

	// Conflict says why the action lacks the key that it should have, and Fix
	// is the line of tmux.conf that gives it another.
	Conflict, Fix string
}
