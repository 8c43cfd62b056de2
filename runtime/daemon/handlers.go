package daemon

import (
	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/approvals"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/branchsync"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/children"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/comments"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/conversation"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/doctor"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/headless"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/housekeeping"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/launches"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/ports"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/race"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/recovery"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/review"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/runtimes"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/settings"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/turns"
	"github.com/tmux-mj/tmux-mj/runtime/daemon/work"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
)

// handle gives each call of package api its handler.
func (s *services) handle(server *rpc.Server) {
	api.List.Handle(server, s.listing.List)
	api.Find.Handle(server, s.listing.Find)
	api.Show.Handle(server, s.listing.Show)
	api.Wait.Handle(server, s.queue.Wait)
	api.Watch.Handle(server, s.listing.Watch)
	api.Rename.Handle(server, s.listing.Rename)
	api.ReadUsage.Handle(server, s.accounts.Report)

	api.Targets.Handle(server, s.wizard.Targets)
	api.KubeContexts.Handle(server, s.Sites.Programs.KubeContexts)
	api.ListChoices.Handle(server, s.wizard.Choices)
	api.CompletePath.Handle(server, s.wizard.CompletePath)
	api.PastConversations.Handle(server, s.wizard.Conversations)
	api.PlanNew.Handle(server, s.wizard.PreviewNew)
	api.PlanResume.Handle(server, s.wizard.PreviewResume)
	api.PlanFork.Handle(server, s.wizard.PreviewFork)

	api.New.Handle(server, launches.Once(s.Registry, s.New))
	api.Resume.Handle(server, launches.Once(s.Registry, s.Resume))
	api.Move.Handle(server, s.Move)
	api.Fork.Handle(server, s.Fork)
	api.Restart.Handle(server, launches.Once(s.Registry, s.Restart))
	api.Configure.Handle(server, s.Configure)
	api.Checkpoint.Handle(server, s.Checkpoint)
	api.Stop.Handle(server, children.Named(s.Registry, s.Stop))
	api.Destroy.Handle(server, children.Named(s.Registry, s.Destroy))

	api.QueueNew.Handle(server, s.queue.AddSession)
	api.QueuePrompt.Handle(server, s.queue.AddPrompt)
	api.ListQueue.Handle(server, s.queue.List)
	api.WatchQueue.Handle(server, s.queue.Watch)
	api.MoveQueued.Handle(server, s.queue.Move)
	api.CancelQueued.Handle(server, s.queue.Cancel)
	api.RetryQueued.Handle(server, s.queue.Retry)

	lost := recovery.Recovery{Manager: s.Manager}
	api.FindLost.Handle(server, lost.FindLost)
	api.Recover.Handle(server, lost.Recover)
	api.RemoveOrphan.Handle(server, lost.RemoveOrphan)

	api.Open.Handle(server, s.Windows.Open)
	api.OpenNext.Handle(server, s.Windows.OpenNext)
	api.Present.Handle(server, s.Windows.Present)
	s.publisher.Handle(server)

	terminals := s.terminals
	api.DialWorker.Handle(server, terminals.DialWorker)
	api.Capture.Handle(server, terminals.Capture)
	api.Preview.Handle(server, terminals.Preview)
	api.Send.Handle(server, terminals.Send)
	api.Keys.Handle(server, terminals.Keys)

	api.Conversation.Handle(server, conversation.Reader{Agents: s.Agents}.Read)
	api.Search.Handle(server, s.searcher.Search)

	inbox := &approvals.Inbox{Registry: s.Registry, Agents: s.Agents}
	api.Approvals.Handle(server, inbox.List)
	api.WatchApprovals.Handle(server, inbox.Watch)
	api.Answer.Handle(server, inbox.Answer)

	forwarder := &ports.Forwarder{Agents: s.Agents}
	api.ForwardPorts.Handle(server, forwarder.Forward)
	api.StopForwarding.Handle(server, forwarder.Stop)

	changes := work.Work{Manager: s.Manager}
	api.Diff.Handle(server, changes.Diff)
	api.Land.Handle(server, changes.Land)
	api.PlanLand.Handle(server, changes.PlanLand)
	api.Clean.Handle(server, changes.Clean)

	api.Sync.Handle(server, branchsync.Syncer{Manager: s.Manager, Listing: s.listing, Terminals: terminals}.Sync)
	api.Publish.Handle(server, s.pullRequests.Publish)
	api.PlanPublish.Handle(server, s.pullRequests.PlanPublish)
	api.ReadFeedback.Handle(server, s.pullRequests.ReadFeedback)

	history := &turns.Turns{Registry: s.Registry, Archives: s.Archives, CacheDir: s.Checkouts.CacheDir}
	api.Turns.Handle(server, history.List)
	api.DiffTurn.Handle(server, history.Diff)
	api.Undo.Handle(server, s.Undo)
	api.EditComments.Handle(server, (&comments.Comments{Registry: s.Registry, Store: s.Checkouts.Store}).Edit)

	reviews := &review.Reviews{Registry: s.Registry, Planner: s.Planner, Agents: s.Agents}
	api.RunReview.Handle(server, reviews.Run)
	api.ReviewStatus.Handle(server, reviews.Status)

	races := race.Races{Manager: s.Manager}
	api.Race.Handle(server, races.Race)
	api.RunCheck.Handle(server, races.RunCheck)

	changed := settings.Settings{Manager: s.Manager}
	api.ChangedSettings.Handle(server, changed.List)
	api.KeepSettings.Handle(server, changed.Keep)
	api.DropSettings.Handle(server, changed.Drop)

	harnesses := runtimes.Runtimes{Fleet: s.Fleet}
	api.Runtimes.Handle(server, harnesses.List)
	api.InstallRuntime.Handle(server, harnesses.Install)

	api.Print.Handle(server, headless.Runner{Manager: s.Manager}.Print)
	api.Disk.Handle(server, housekeeping.Disks{Manager: s.Manager}.Measure)
	api.Doctor.Handle(server, doctor.Doctor{Fleet: s.Fleet, Registry: s.Registry, Sites: s.Sites}.Check)
}
