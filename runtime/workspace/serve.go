// Package workspace serves the calls about a session's files. It and the packages
// under it run where those files are: in the session's worker or, for a bare
// session, in the host. An agent can control that process, so the daemon's half,
// in runtime/daemon/workspace, checks all that they send.
package workspace

import (
	"context"

	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/changes"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/childwork"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/clone"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/disk"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/gitauth"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/gitsetup"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/loss"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/prepare"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/pushed"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/rebase"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/restore"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/snapshot"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/volume"
)

// ServeCopy adds the calls that read a session's files, for a copy of them that is only looked at.
func ServeCopy(s *rpc.Server) { serve(s, func(context.Context, ...string) error { return nil }) }

// Serve adds the calls that work on a session's files. Those that read its work first call [Settle].
func Serve(s *rpc.Server) { serve(s, Settle) }

func serve(s *rpc.Server, settle settler) {
	protocol.CloneBundle.Handle(s, clone.FromMirrors)
	protocol.SwitchBranch.Handle(s, clone.SwitchBranch)
	protocol.AuthoriseGit.Handle(s, new(gitauth.Installer).Install)
	protocol.SetUpGit.Handle(s, gitsetup.Apply)
	protocol.Preflight.Handle(s, after(settle, snapshot.Preflight, snapshotDirs))
	protocol.Snapshot.Handle(s, afterDuplex(settle, snapshot.Send, snapshotDirs))
	protocol.Restore.Handle(s, restore.Receive)
	protocol.Summarise.Handle(s, after(settle, asRead(changes.Summarise), CheckoutDirs))
	protocol.IdentifyWork.Handle(s, after(settle, asRead(changes.IdentifyWork), CheckoutDirs))
	protocol.FindUnsaved.Handle(s, after(settle, loss.Find, func(r protocol.UnsavedRequest) []string { return treeDirs(r.TreeDirs) }))
	protocol.FilterUnsaved.Handle(s, loss.Filter)
	protocol.DescribeBranch.Handle(s, after(settle, rebase.DescribeBranch, func(c protocol.Checkout) []string { return []string{c.Dir} }))
	protocol.Sync.Handle(s, rebase.Sync)
	protocol.SendWork.Handle(s, afterDuplex(settle, sendWorkAsRead, func(r protocol.SendWorkRequest) []string { return []string{r.Checkout.Dir} }))
	protocol.CommitAll.Handle(s, after(settle, changes.CommitAll, func(r protocol.CommitAllRequest) []string { return []string{r.Dir} }))
	protocol.ReceiveWork.Handle(s, afterDuplex(settle, childwork.Receive, func(r protocol.ReceiveWorkRequest) []string { return []string{r.Dir} }))
	protocol.MergeWork.Handle(s, childwork.Merge)
	protocol.Diff.Handle(s, afterDuplex(settle, changes.Diff, func(r protocol.DiffRequest) []string { return []string{r.Checkout.Dir} }))
	protocol.Export.Handle(s, afterDuplex(settle, changes.Export, func(r protocol.ExportRequest) []string { return []string{r.Checkout.Dir} }))
	protocol.ReadPushed.Handle(s, after(settle, pushed.Read, func(r protocol.RemoteBranch) []string { return []string{r.Dir} }))
	protocol.MarkPushed.Handle(s, pushed.Mark)
	protocol.CopyIncluded.Handle(s, clone.ReceiveIncluded)
	protocol.PackOutputs.Handle(s, prepare.Pack)
	protocol.UnpackOutputs.Handle(s, prepare.Unpack)
	protocol.FillSpare.Handle(s, volume.FillSpare)
	protocol.RemoveSpare.Handle(s, volume.RemoveSpare)
	protocol.EmptyVolume.Handle(s, volume.Empty)
	protocol.Measure.Handle(s, disk.Measure)
}
