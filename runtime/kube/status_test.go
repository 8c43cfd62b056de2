package kube

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// The reasons are containerd's and the kubelet's.
func TestAStartThatEndsBlamesTheImageOnlyIfTheClusterDidNothing(t *testing.T) {
	for _, c := range []struct{ container, pod, want string }{
		{"StartError", "", "choose an image"},
		{"Unknown", "", "its node restarts; try again"},
		{"ContainerStatusUnknown", "", "its node restarts; try again"},
		{"Error", "Evicted", "was evicted"},
		{"Error", "DeadlineExceeded", "its node ended its pod: DeadlineExceeded"},
	} {
		_, err := whyPending(&corev1.Pod{Status: corev1.PodStatus{Phase: corev1.PodFailed, Reason: c.pod, ContainerStatuses: []corev1.ContainerStatus{
			{Name: agentContainer, State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: c.container}}},
		}}})
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v gives %v", c, err)
		}
	}
}

// The first row is what a kubelet reported after a power cut between the creation of a container and its start.
func TestAPodThatCanNeverStartIsToldFromOneThatIsStarting(t *testing.T) {
	for _, c := range []struct {
		sandbox     corev1.ConditionStatus
		containerID string
		want        bool
	}{
		{corev1.ConditionFalse, "containerd://21916f92", true},
		{corev1.ConditionFalse, "", false},
		{corev1.ConditionTrue, "containerd://21916f92", false},
	} {
		p := &corev1.Pod{Status: corev1.PodStatus{
			Phase:             corev1.PodPending,
			Conditions:        []corev1.PodCondition{{Type: corev1.PodReadyToStartContainers, Status: c.sandbox}},
			ContainerStatuses: []corev1.ContainerStatus{{Name: agentContainer, ContainerID: c.containerID}, {Name: gatewayContainer}},
		}}
		if got := hasLostItsSandbox(p); got != c.want {
			t.Errorf("%+v gives %v", c, got)
		}
	}
}
