package keymap

import "github.com/tmux-mj/tmux-mj/runtime/api"

// A need returns how a session falls short of it, or "".
type need func(*api.Session) string

func unless(met bool, reason string) string {
	if met {
		return ""
	}
	return reason
}

func because(s *api.Session) string {
	if s.State == api.Failed {
		return "the session has failed"
	}
	return "the session is " + string(s.State)
}

func running(s *api.Session) string { return unless(s.State == api.Running, because(s)) }

func live(s *api.Session) string {
	return unless(s.State == api.Running || s.State == api.Starting, because(s))
}

func settled(s *api.Session) string {
	return unless(s.State != api.Starting && s.State != api.Stopping, because(s))
}

func resting(s *api.Session) string { return unless(s.State != api.Running, because(s)) }

func unstopped(s *api.Session) string { return unless(s.State != api.Stopped, because(s)) }

func reachable(s *api.Session) string {
	return unless(s.Activity != api.Unreachable, "its machine is unreachable")
}

func listening(s *api.Session) string {
	switch s.Activity {
	case api.Waiting:
		return "the agent has a dialog open"
	case api.Exited:
		return "the agent has exited"
	}
	return ""
}

// contained relies on every container having a size, and nothing else.
func contained(s *api.Session) string {
	return unless(s.Size != api.Size{}, "the session is not in a container")
}

func isolated(s *api.Session) string {
	return unless(s.Isolated, "the session works in your checkout itself")
}
