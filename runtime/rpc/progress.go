package rpc

import "context"

type progressKey struct{}

// WithProgress returns a context whose progress lines go to report, which may
// be called from several goroutines. A handler's context reports to its
// caller, so a line travels back through every hop of a call.
func WithProgress(ctx context.Context, report func(line string)) context.Context {
	return context.WithValue(ctx, progressKey{}, report)
}

// Progress tells whoever is waiting what is happening now. Each line replaces
// the one before.
func Progress(ctx context.Context, line string) {
	if report, ok := ctx.Value(progressKey{}).(func(string)); ok {
		report(line)
	}
}
