package scenarios

import (
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/api"
	"github.com/tmux-mj/tmux-mj/state/config"
	"github.com/tmux-mj/tmux-mj/test/engines"
	"github.com/tmux-mj/tmux-mj/test/rig"
	"github.com/tmux-mj/tmux-mj/test/sandbox"
)

type ec2Host struct {
	Name, Operation, State, Instance string
	Elsewhere                        bool
}

func createArgs(more ...string) []string {
	return append([]string{"ec2", "create", "--zone", "eu-west-1b", "--name", "burst", "--ssh-cidr", "203.0.113.7"}, more...)
}

// creation is a `mj ec2 create` under way.
type creation struct {
	*exec.Cmd
	said  strings.Builder
	ended chan struct{}
}

// createUntil starts a create, and returns once moto has carried out the first
// call of that action. The answer is held back until release.
func (a *awsAccount) createUntil(action string, args ...string) (c *creation, release func()) {
	a.t.Helper()
	reached, held := make(chan struct{}), make(chan struct{})
	reach, release := sync.OnceFunc(func() { close(reached) }), sync.OnceFunc(func() { close(held) })
	a.t.Cleanup(release)
	earlier := a.meddle.Load()
	a.intercept(func(call url.Values, forward func() awsAnswer) (said awsAnswer) {
		if earlier != nil {
			said = (*earlier)(call, forward)
		} else {
			said = forward()
		}
		if call.Get("Action") == action && said.status == http.StatusOK {
			reach()
			<-held
		}
		return said
	})
	c = &creation{Cmd: a.Command(createArgs(args...)...), ended: make(chan struct{})}
	c.Stdout, c.Stderr = &c.said, &c.said
	if err := c.Start(); err != nil {
		a.t.Fatal(err)
	}
	go func() {
		_ = c.Wait() // ProcessState tells
		close(c.ended)
	}()
	select {
	case <-reached:
	case <-c.ended:
		a.t.Fatalf("create ended before %s:\n%s", action, &c.said)
	case <-time.After(4 * rig.Patience):
		a.t.Fatalf("create never called %s", action)
	}
	return c, release
}

// create runs a create to its end, and returns what it printed and whether it succeeded.
func (a *awsAccount) create(cloudInit string, args ...string) (string, bool) {
	a.t.Helper()
	c, release := a.createUntil("AssociateAddress", args...)
	a.boot(cloudInit)
	release()
	<-c.ended
	return c.said.String(), c.ProcessState.Success()
}

func (a *awsAccount) hosts() []ec2Host { return rig.JSON[[]ec2Host](a.World, "ec2", "list") }

func (a *awsAccount) wantNothingLeft(configBefore string) {
	a.t.Helper()
	kept, _ := filepath.Glob(filepath.Join(config.EC2Dir(a.Dirs), "*"))
	if left := append(a.resources(), kept...); len(left) > 0 || len(a.hosts()) > 0 {
		a.t.Errorf("left over: %q, %+v", left, a.hosts())
	}
	if now := a.Read(config.Path(a.Dirs)); now != configBefore {
		a.t.Errorf("config.toml is now:\n%s", now)
	}
}

func TestAnEC2HostRunsSessionsAndIsDestroyedOnlyOnceTheyAreSafe(t *testing.T) {
	t.Parallel()
	a := newAWSAccount(t)
	before := a.Read(config.Path(a.Dirs))

	// AWS throttles, and is slow to know of what it has just made or removed.
	var calls sync.Map
	a.intercept(func(call url.Values, forward func() awsAnswer) awsAnswer {
		trouble, ok := map[string]awsAnswer{
			"DescribeImages":                awsError(503, "RequestLimitExceeded"),
			"AuthorizeSecurityGroupIngress": awsError(400, "InvalidGroup.NotFound"),
			"AssociateAddress":              awsError(400, "InvalidInstanceID.NotFound"),
			"DeleteSecurityGroup":           awsError(400, "DependencyViolation"),
		}[call.Get("Action")]
		if _, again := calls.LoadOrStore(call.Get("Action"), true); ok && !again {
			return trouble
		}
		return forward()
	})
	said, ok := a.create("exit 2", "m5d.large", "--disk-gib", "50", "--zfs-cache")
	if !ok || !strings.Contains(said, "bills until: mj ec2 destroy burst") {
		t.Fatal(said)
	}
	for name, want := range map[string]string{
		"ImageId": "ami-new", "MetadataOptions.HttpTokens": "required",
		"BlockDeviceMapping.1.Ebs.Encrypted": "true", "BlockDeviceMapping.1.Ebs.VolumeSize": "50",
	} {
		if got := a.launch.Load().Get(name); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
	wantOpenTo := func(cidr string) {
		const anywhere = "0.0.0.0/0" // the one rule for the way out
		got := a.ask("cidrIp", "DescribeSecurityGroups&Filter.1.Name=group-name&Filter.1.Value.1=mj-*")
		if slices.Sort(got); !slices.Equal(got, []string{anywhere, cidr}) {
			t.Errorf("the rules name %q, want SSH open to %s", got, cidr)
		}
	}
	wantOpenTo("203.0.113.7/32")
	a.Mj("ec2", "allow", "burst", "--ssh-cidr", "198.51.100.9/24")
	wantOpenTo("198.51.100.0/24")

	cfg, err := config.Load(a.Dirs)
	if err != nil || cfg.Targets["burst"].Kind != "podman" || cfg.Machines["burst"].User != "ubuntu" || !cfg.Targets["burst-bare"].Disabled {
		t.Fatalf("got %+v, %v", cfg, err)
	}
	if known := a.Read(filepath.Dir(cfg.Machines["burst"].IdentityFile), "known_hosts"); strings.Contains(known, "ed25519") {
		t.Errorf("the host key from the user data is still trusted: %s", known)
	}

	if _, err := cfg.Save(config.Change{Key: config.Key{"targets", "burst-bare", "enabled"}}); err != nil {
		t.Fatal(err)
	}
	a.Mj("targets", "--refresh")
	s := a.New(engines.User(t).Project(t), "--target", "burst-bare", "--title", "precious")
	a.Do(s.ID, "echo work >unsaved")
	a.Refused(`Session "precious" is stopped first`, "ec2", "destroy", "burst")

	a.Do(s.ID, "echo huge >.gitignore; truncate -s 2G huge") // more than a stop will archive
	a.Refused("the host stays", "ec2", "destroy", "burst", "--yes")
	if hosts := a.hosts(); len(hosts) != 1 || hosts[0].State != "running" {
		t.Fatalf("hosts are %+v", hosts)
	}
	a.Do(s.ID, "rm huge")

	a.Mj("daemon", "stop")
	a.Mj("ec2", "destroy", "burst", "--yes")
	if s = a.Show(s.ID); s.State != api.Stopped || s.Archive == nil {
		t.Errorf("the session is %+v", s)
	}
	a.wantNothingLeft(before)
}

func TestAnEC2CreateKilledAfterAnyStepIsListedAndDestroyed(t *testing.T) {
	t.Parallel()
	steps := []string{"CreateSecurityGroup", "AuthorizeSecurityGroupIngress", "AllocateAddress", "RunInstances", "DescribeInstances", "AssociateAddress", "boot"}
	a := newAWSAccount(t)
	before := a.Read(config.Path(a.Dirs))
	for _, step := range steps {
		t.Log("killed after", step)
		a.meddle.Store(nil)
		c, release := a.createUntil(strings.Replace(step, "boot", "AssociateAddress", 1), "m6g.large")
		if step == "boot" {
			booting := filepath.Join(engines.User(t).Home, "booting")
			a.boot("echo yes >" + booting + "; exec tail -f /dev/null")
			release()
			a.WaitFile(booting, "yes")
			if hosts := a.hosts(); hosts[0].State != "creating" {
				t.Errorf("hosts are %+v", hosts)
			}
			a.Refused("another `mj ec2` is working on it", "ec2", "destroy", "burst", "--yes")
		}
		if err := c.Process.Kill(); err != nil {
			t.Fatal(err)
		}
		<-c.ended
		release()
		if hosts := a.hosts(); len(hosts) != 1 || hosts[0].State != "unfinished" || len(a.resources()) == 0 {
			t.Fatalf("hosts are %+v, and resources %q", hosts, a.resources())
		}
		a.Mj("ec2", "destroy", "burst", "--yes")
		a.wantNothingLeft(before)
	}
	if image := a.launch.Load().Get("ImageId"); image != "ami-arm" {
		t.Errorf("a Graviton type got %s", image)
	}
}

func TestEC2DestroyWaitsForWhatAWSIsSlowToShow(t *testing.T) {
	t.Parallel()
	a := newAWSAccount(t)
	before := a.Read(config.Path(a.Dirs))
	c, release := a.createUntil("AllocateAddress", "m5.large")
	if err := c.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	<-c.ended
	release()
	var looks atomic.Int32
	a.intercept(func(call url.Values, forward func() awsAnswer) awsAnswer {
		switch action := call.Get("Action"); {
		case action == "DescribeAddresses" && looks.Add(1) <= 2:
			return awsAnswer{http.StatusOK, "<DescribeAddressesResponse/>"}
		case action == "DescribeSecurityGroups" && !call.Has("NextToken"): // an empty first page
			return awsAnswer{http.StatusOK, "<DescribeSecurityGroupsResponse><nextToken>more</nextToken></DescribeSecurityGroupsResponse>"}
		}
		call.Del("NextToken")
		return forward()
	})
	a.Mj("ec2", "destroy", "burst", "--yes")
	a.wantNothingLeft(before)
}

func TestEC2FailuresNameTheirFixAndLeaveWhatIsNotOurs(t *testing.T) {
	t.Parallel()
	a := newAWSAccount(t)
	before := a.Read(config.Path(a.Dirs))
	for want, args := range map[string][]string{
		"write it as us-east-1a":     {"m5.large", "--zone", "euw1-az1"},
		"leave out --region":         {"m5.large", "--region", "us-east-1"},
		"is not an IPv4 range":       {"m5.large", "--ssh-cidr", "everyone"},
		"already uses the name":      {"m5.large", "--name", "local"},
		"has no NVMe disks":          {"m5.large", "--zfs-cache"},
		"check its spelling":         {"m5.lagre"},
		"pass a public --subnet":     {"m5.large", "--zone", "eu-west-1z"},
		"aws configure list-profile": {"m5.large", "--aws-profile", "nobody"},
	} {
		a.Refused(want, createArgs(args...)...)
	}
	a.wantNothingLeft(before)

	a.intercept(func(call url.Values, forward func() awsAnswer) awsAnswer {
		if call.Get("Action") == "RunInstances" {
			return awsError(500, "InsufficientInstanceCapacity")
		}
		return forward()
	})
	if r := a.Refused("try another zone", createArgs("m5.large")...); !strings.Contains(r.Stderr, "mj ec2 destroy burst") {
		t.Error(r.Stderr)
	}

	a.id.Add(1000)
	a.Refused("these credentials are for", "ec2", "destroy", "burst", "--yes")
	a.id.Add(-1000)

	theirs := a.ask("instanceId", "RunInstances&ImageId=ami-new&MinCount=1&MaxCount=1&TagSpecification.1.ResourceType=instance&TagSpecification.1.Tag.1.Key=Name&TagSpecification.1.Tag.1.Value=mj-burst")[0]
	a.Refused("nothing in eu-west-1 that `mj ec2 create` made", "ec2", "destroy", theirs, "--yes")

	// On a computer with no record of the host, its tags lead to it.
	if err := os.RemoveAll(config.EC2Dir(a.Dirs)); err != nil {
		t.Fatal(err)
	}
	if hosts := a.hosts(); len(hosts) != 1 || !hosts[0].Elsewhere {
		t.Fatalf("hosts are %+v", hosts)
	}
	a.Refused("made on another computer", "ec2", "destroy", "burst")
	a.Mj("ec2", "destroy", "burst", "--yes")
	if left := a.resources(); len(left) != 2 || left[0] != theirs { // and its disk
		t.Errorf("left are %q, want only %s", left, theirs)
	}
}

func TestAnEC2HostWhoseSetupFailsIsNotAdded(t *testing.T) {
	t.Parallel()
	sandbox.Slow(t)
	a := newAWSAccount(t)
	before := a.Read(config.Path(a.Dirs))
	if said, ok := a.create("echo status: error; exit 1", "m5.large"); ok || !strings.Contains(said, "status: error") {
		t.Fatal(said)
	}
	if now := a.Read(config.Path(a.Dirs)); now != before {
		t.Error(now)
	}
}

func TestAnEC2HostIsCreatedAndDestroyedFromSettings(t *testing.T) {
	t.Parallel()
	a := newAWSAccount(t)
	before := a.Read(config.Path(a.Dirs))
	me := openSettings(a.World, "Machines")
	me.Press("C-a", "C-e")
	me.WaitFor("Create a host")
	me.Press("Enter")
	fillField(me, "Instance type", "m5.large")
	fillField(me, "Zone", "eu-west-1a")
	fillField(me, "Name", "far")
	fillField(me, "SSH open to", "203.0.113.7")
	me.WaitFor("203.0.113.7")
	me.Snap("settings-ec2")
	me.Press("Enter")
	me.WaitFor("AWS bills")
	me.Type("y")
	me.WaitFor("to boot")
	a.boot("true")
	me.WaitFor("far is ready", "Press Enter")
	me.Snap("settings-ec2-created")
	me.Press("Enter")

	me.WaitFor("ubuntu@")
	me.Press("Down")
	me.WaitFor("destroy")
	me.Press("C-x")
	me.WaitFor("Go ahead?")
	me.Enter("y")
	me.WaitFor("Nothing is left of far", "Press Enter")
	a.wantNothingLeft(before)
}

func TestAnEC2HostCanBeDestroyedWithASessionThatWillNotStop(t *testing.T) {
	t.Parallel()
	sandbox.Slow(t)
	a := newAWSAccount(t)
	before := a.Read(config.Path(a.Dirs))
	if said, ok := a.create("true", "m5.large"); !ok {
		t.Fatal(said)
	}
	a.Write(config.Path(a.Dirs), strings.Replace(a.Read(config.Path(a.Dirs)), "enabled = false\n", "", 1))
	a.Mj("targets", "--refresh")
	s := a.New(engines.User(t).Project(t), "--target", "burst-bare")
	a.Do(s.ID, "echo huge >.gitignore; truncate -s 2G huge")
	a.New(engines.User(t).Project(t), "--target", "burst-bare", "--isolated=false")
	a.Refused("works directly", "ec2", "destroy", "burst", "--yes")
	a.Mj("ec2", "destroy", "burst", "--yes", "--abandon-sessions")
	a.wantNothingLeft(before)
	a.Mj("targets", "--refresh")
	a.Mj("destroy", "--yes", s.ID)
}
