package kube

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/runtime/wire"
)

// This file puts what the cluster says of a pod into words, each with its fix.

const (
	nodeFix  = "wait for its node to come back, or start from the last checkpoint with `mj fork`"
	startFix = "try again, and if that fails too, see `kubectl get events`"
)

// A wait is why a pod does not run yet.
type wait struct{ what, why, fix string }

func (w wait) String() string {
	if w.why == "" { // nothing is known to be wrong
		return "starting the pod, which needs " + w.what
	}
	return wire.WaitingPrefix + w.what + ": " + oneLine(w.why) + "; " + w.fix
}

// overdue adds the message of an event, if there is one. The wait then has a reason in any case, so a stop can end it.
func (w wait) overdue(warning string) wait {
	if warning != "" {
		w.why = strings.TrimPrefix(oneLine(w.why)+"; "+warning, "; ")
	}
	w.why = cmp.Or(w.why, "the cluster gives no reason")
	return w
}

func stateOf(p *corev1.Pod, container string) corev1.ContainerState {
	if i := slices.IndexFunc(p.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return s.Name == container }); i >= 0 {
		return p.Status.ContainerStatuses[i].State
	}
	return corev1.ContainerState{}
}

func conditionOf(p *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	if i := slices.IndexFunc(p.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind }); i >= 0 {
		return p.Status.Conditions[i]
	}
	return corev1.PodCondition{}
}

func hasEnded(p *corev1.Pod) bool {
	return p.Status.Phase == corev1.PodFailed || p.Status.Phase == corev1.PodSucceeded
}

// isRunning reports what the node last said. It stays true when the node dies.
func isRunning(p *corev1.Pod, container string) bool {
	return !hasEnded(p) && stateOf(p, container).Running != nil
}

// hasLostItsSandbox reports whether a pending pod's node restarted after it had created a container. The
// kubelet makes no second sandbox for a pod that is never restarted, and leaves it pending.
func hasLostItsSandbox(p *corev1.Pod) bool {
	return conditionOf(p, corev1.PodReadyToStartContainers).Status == corev1.ConditionFalse &&
		slices.ContainsFunc(slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses), func(s corev1.ContainerStatus) bool { return s.ContainerID != "" })
}

// whyPending returns an error if waiting would not help.
func whyPending(p *corev1.Pod) (wait, error) {
	const claimFix = "check the target's storage_class and storage against `kubectl get storageclass`"
	describe := "see `kubectl describe pod " + p.Name + "`"
	for _, status := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses) {
		if ended := status.State.Terminated; ended != nil && (status.Name == agentContainer || status.Name == gatewayContainer) {
			if why := endedFromOutside(p, ended); why != "" {
				return wait{}, fmt.Errorf("while it was starting, %s; %s", why, startFix)
			}
			return wait{}, fmt.Errorf("the pod's %s container ended at once (%s): choose an image that has sh and Git", status.Name, oneLine(cmp.Or(ended.Message, ended.Reason)))
		}
		waiting := cmp.Or(status.State.Waiting, new(corev1.ContainerStateWaiting))
		switch waiting.Reason {
		case "ErrImagePull", "ImagePullBackOff":
			return wait{"the image", cmp.Or(waiting.Message, waiting.Reason), "check the target's image, and imagePullSecrets in its pod template"}, nil
		case "InvalidImageName", "ErrImageNeverPull":
			return wait{}, fmt.Errorf("the node can't get the image: %s; check the target's image and pull_policy", oneLine(waiting.Message))
		case "CreateContainerConfigError", "CreateContainerError":
			return wait{"the container " + status.Name, waiting.Message, "check the target's pod template"}, nil
		}
	}
	scheduled := conditionOf(p, corev1.PodScheduled)
	switch {
	case hasEnded(p):
		return wait{}, fmt.Errorf("the pod ended while it was starting (%s): try again, or check the target's pod template", oneLine(cmp.Or(p.Status.Message, string(p.Status.Phase))))
	case scheduled.Status == corev1.ConditionTrue:
		return wait{"node " + p.Spec.NodeName + " to pull the image and run it", "", describe}, nil
	case scheduled.Status == "":
		return wait{"a node and a volume", "", claimFix}, nil
	case volumeElsewhere.MatchString(scheduled.Message):
		return wait{"a node that can reach its volume", withoutPreemption(scheduled.Message), nodeFix}, nil
	case strings.Contains(strings.ToLower(scheduled.Message), "volume"):
		return wait{"the claim to be bound", withoutPreemption(scheduled.Message), claimFix}, nil
	}
	return wait{"a node", withoutPreemption(scheduled.Message), "ask for less with --cpus and --memory, or check the pod template's nodeSelector and tolerations"}, nil
}

// volumeElsewhere matches the scheduler's words, old and new, for a bound volume that only some nodes can mount.
var volumeElsewhere = regexp.MustCompile(`volume node affinity conflict|PersistentVolume's node affinity|no available volume zone`)

// withoutPreemption cuts the scheduler's message where it goes on to say the same about evicting other pods.
func withoutPreemption(message string) string {
	for _, rest := range []string{" no new claims to deallocate", " preemption:"} {
		message, _, _ = strings.Cut(message, rest)
	}
	return message
}

// whyEnded takes nil for a pod that is gone.
func whyEnded(p *corev1.Pod) string {
	if p == nil {
		return "its pod was deleted or evicted"
	}
	ended := cmp.Or(stateOf(p, agentContainer).Terminated, new(corev1.ContainerStateTerminated))
	if ended.Reason == "OOMKilled" {
		return "its pod ran out of memory: `mj resume --memory SIZE` gives it more"
	}
	if why := endedFromOutside(p, ended); why != "" {
		return why
	}
	if ended.ExitCode == 128+int32(syscall.SIGKILL) { // the runtime does not always learn the reason
		return "its pod was killed, as when it runs out of memory"
	}
	return "its pod ended, as when its node restarts"
}

// endedFromOutside says what the cluster or the node did to a container, or returns "" if that may have ended by itself.
func endedFromOutside(p *corev1.Pod, ended *corev1.ContainerStateTerminated) string {
	switch disruption := conditionOf(p, corev1.DisruptionTarget); {
	case disruption.Status == corev1.ConditionTrue, p.Status.Reason == "Evicted":
		return "its pod was evicted: " + oneLine(cmp.Or(p.Status.Message, disruption.Message))
	case isDeleted(p):
		return "its pod was deleted"
	case p.Status.Reason != "": // such as a deadline in the template
		return "its node ended its pod: " + oneLine(cmp.Or(p.Status.Message, p.Status.Reason))
	case ended.Reason == "Unknown", ended.Reason == "ContainerStatusUnknown":
		return "its pod ended, as when its node restarts"
	}
	return ""
}

var exceededQuota = regexp.MustCompile(`exceeded quota: \S+, requested: (\S+), used: \S+, limited: (\S+)`)

// explainRefusal adds the fix to the error of a create. It is [api.ErrNoRoom] if waiting can help.
func explainRefusal(err error) error {
	if err == nil {
		return nil
	}
	switch quota := exceededQuota.FindStringSubmatch(err.Error()); {
	case quota != nil && exceeds(quota[1], quota[2]):
		return fmt.Errorf("the session needs more than the namespace's whole quota (%s): ask for less with --cpus and --memory, or lower the target's storage", quota[0])
	case quota != nil:
		return api.ErrNoRoom.Errorf("%s", wait{"quota", strings.TrimPrefix(quota[0], "exceeded quota: "), "stop another session, or ask for a larger quota"})
	case strings.Contains(err.Error(), "status unknown for quota"): // the quota is new
		return api.ErrNoRoom.Errorf("%s", wait{"quota", "its use has not been counted yet", "if that lasts, see `kubectl describe quota`"})
	case strings.Contains(err.Error(), roleFix):
		return err
	case apierrors.IsNotFound(err):
		return fmt.Errorf("%w: check the target's namespace", err)
	case apierrors.IsForbidden(err), apierrors.IsInvalid(err), apierrors.IsBadRequest(err):
		return fmt.Errorf("the cluster's admission refuses: %w; change the target or its pod template to meet that rule", err)
	}
	return err
}

// exceeds reports whether any amount in a list such as "pods=1,limits.cpu=2" is over its limit in another.
func exceeds(requested, limited string) bool {
	limits := map[string]resource.Quantity{}
	for pair := range strings.SplitSeq(limited, ",") {
		name, amount, _ := strings.Cut(pair, "=")
		if limit, err := resource.ParseQuantity(amount); err == nil {
			limits[name] = limit
		}
	}
	for pair := range strings.SplitSeq(requested, ",") {
		name, amount, _ := strings.Cut(pair, "=")
		wanted, err := resource.ParseQuantity(amount)
		if limit, known := limits[name]; known && err == nil && wanted.Cmp(limit) > 0 {
			return true
		}
	}
	return false
}
