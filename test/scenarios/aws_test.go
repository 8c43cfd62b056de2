package scenarios

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tmux-mj/tmux-mj/test/engines"
	"github.com/tmux-mj/tmux-mj/test/rig"
	"github.com/tmux-mj/tmux-mj/test/sandbox"
)

const motoAddr = "127.0.0.1:5055"

// An awsAccount is a world whose AWS is one account of moto's, behind a proxy
// that lets a test see and spoil each call.
type awsAccount struct {
	*rig.World
	t      *testing.T
	id     atomic.Int64
	meddle atomic.Pointer[meddler]
	launch atomic.Pointer[url.Values] // the parameters of the last RunInstances
	bin    string                     // first on its PATH
}

// A meddler returns the answer to a call. Moto gets the call only through forward.
type meddler func(call url.Values, forward func() awsAnswer) awsAnswer

type awsAnswer struct {
	status int
	body   string
}

func awsError(status int, code string) awsAnswer {
	return awsAnswer{status, "<Response><Errors><Error><Code>" + code + "</Code><Message>Not now.</Message></Error></Errors></Response>"}
}

var (
	motoOnce    sync.Once
	awsAccounts atomic.Int64
)

func startMoto(t *testing.T, program string) {
	type image map[string]string
	var images []image
	for id, name := range map[string]string{"old": "amd64-server-20250101", "new": "amd64-server-20260101", "arm": "arm64-server-20260101", "fake": "amd64-server-20990101"} {
		owner := map[bool]string{false: "099720109477", true: "111111111111"}[id == "fake"]
		images = append(images, image{"ami_id": "ami-" + id, "owner_id": owner, "state": "available", "root_device_name": "/dev/sda1",
			"root_device_type": "ebs", "name": "ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-" + name, "public": "true"})
	}
	catalogue, _ := json.Marshal(images)
	file := filepath.Join(os.TempDir(), "amis.json")
	moto := exec.Command(program, "--host", "127.0.0.1", "--port", strings.Split(motoAddr, ":")[1])
	moto.Env = append(os.Environ(), "MOTO_AMIS_PATH="+file, "AWS_EC2_METADATA_DISABLED=true")
	if err := os.WriteFile(file, catalogue, 0o644); err != nil {
		t.Fatal(err)
	}
	if err := moto.Start(); err != nil { // it ends with the sandbox
		t.Fatal(err)
	}
}

func newAWSAccount(t *testing.T) *awsAccount {
	sandbox.NeedIsolation(t)
	moto := sandbox.Need(t, "moto_server")
	motoOnce.Do(func() { startMoto(t, moto) })
	rig.Build(t, "ec2")
	rig.Eventually(t, "moto to listen", func() bool {
		conn, err := net.Dial("tcp", motoAddr)
		return err == nil && conn.Close() == nil
	})
	a := &awsAccount{t: t, bin: engines.Dir(t)}
	a.id.Store(200_000_000_000 + awsAccounts.Add(1))
	proxy := httptest.NewServer(a)
	t.Cleanup(proxy.Close)
	a.World = rig.NewWorld(t, rig.Env("AWS_ENDPOINT_URL="+proxy.URL, "AWS_REGION=eu-west-1", "PATH="+a.bin+":"+rig.Build(t)+":"+os.Getenv("PATH"),
		"AWS_ACCESS_KEY_ID=dummy", "AWS_SECRET_ACCESS_KEY=dummy", "AWS_EC2_METADATA_DISABLED=true"))
	// The first -l wins, so a test account stands in for the image's ubuntu.
	a.Write(a.bin+"/ssh", fmt.Sprintf("#!/bin/sh\nexec %s -l %s \"$@\"", sandbox.Need(t, "ssh"), engines.User(t).Name))
	return a
}

func (a *awsAccount) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := r.ParseForm(); err != nil {
		return // the caller was killed
	}
	if r.PostForm.Get("Action") == "RunInstances" {
		a.launch.Store(&r.PostForm)
	}
	answer := func() awsAnswer { return a.forward(r.Header.Get("Authorization"), r.PostForm) }
	if meddle := a.meddle.Load(); meddle != nil {
		forward := answer
		answer = func() awsAnswer { return (*meddle)(r.PostForm, forward) }
	}
	said := answer()
	w.WriteHeader(said.status)
	_, _ = io.WriteString(w, said.body) // the caller may have been killed
}

func (a *awsAccount) intercept(m meddler) { a.meddle.Store(&m) }

// motoCalls go one at a time, as moto's state has no locks.
var motoCalls sync.Mutex

func (a *awsAccount) forward(authorization string, call url.Values) awsAnswer {
	motoCalls.Lock()
	defer motoCalls.Unlock()
	request, _ := http.NewRequest(http.MethodPost, "http://"+motoAddr, strings.NewReader(call.Encode()))
	request.Header = http.Header{
		"Authorization": {authorization}, "Content-Type": {"application/x-www-form-urlencoded"}, "X-Moto-Account-Id": {fmt.Sprint(a.id.Load())},
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return awsAnswer{http.StatusBadGateway, err.Error()}
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body) // a short body fails in whoever parses it
	return awsAnswer{response.StatusCode, string(body)}
}

// ask calls moto's EC2 directly, and returns the text of each element of that name.
func (a *awsAccount) ask(element, query string) (found []string) {
	a.t.Helper()
	call, _ := url.ParseQuery("Version=2016-11-15&Action=" + query)
	said := a.forward("AWS4-HMAC-SHA256 Credential=dummy/20260101/eu-west-1/ec2/aws4_request, SignedHeaders=host, Signature=0", call)
	if said.status != http.StatusOK {
		a.t.Fatalf("%s: %v", query, said)
	}
	for _, match := range regexp.MustCompile("<"+element+">([^<]*)<").FindAllStringSubmatch(said.body, -1) {
		found = append(found, match[1])
	}
	return found
}

// resources returns all that the account has beyond what it began with, tagged or not.
func (a *awsAccount) resources() (ids []string) {
	a.t.Helper()
	ids = append(ids, a.ask("instanceId", "DescribeInstances&Filter.1.Name=instance-state-name&Filter.1.Value.1=running&Filter.1.Value.2=pending")...)
	ids = append(ids, a.ask("allocationId", "DescribeAddresses")...)
	ids = append(ids, slices.Compact(a.ask("volumeId", "DescribeVolumes"))...)
	for _, name := range a.ask("groupName", "DescribeSecurityGroups") {
		if name != "default" {
			ids = append(ids, name)
		}
	}
	return ids
}

// boot does cloud-init's work on the last launch's user data: it starts an sshd
// at the instance's address, with the keys given there and one of its own.
// cloudInit is the script that stands in for that program.
func (a *awsAccount) boot(cloudInit string) {
	t := a.t
	t.Helper()
	data, _ := base64.StdEncoding.DecodeString(a.launch.Load().Get("UserData"))
	var setup struct {
		Host       map[string]string `json:"ssh_keys"`
		Authorized []string          `json:"ssh_authorized_keys"`
	}
	if err := json.Unmarshal(bytes.TrimPrefix(data, []byte("#cloud-config\n")), &setup); err != nil {
		t.Fatal(err)
	}
	dir := engines.Dir(t)
	a.Write(dir+"/cloud-init", "#!/bin/sh\n"+cloudInit)
	a.Write(dir+"/podman", "#!/bin/sh\ntest \"$1\" = info")
	a.Write(dir+"/authorized", strings.Join(setup.Authorized, "\n"))
	if err := os.WriteFile(dir+"/first", []byte(setup.Host["ed25519_private"]), 0o600); err != nil {
		t.Fatal(err)
	}
	engines.Output(t, exec.Command("ssh-keygen", "-q", "-t", "ecdsa", "-N", "", "-f", dir+"/own"))
	engines.NewSSHD(t, "ListenAddress "+a.ask("publicIp", "DescribeAddresses")[0]+":22", "HostKey "+dir+"/first", "HostKey "+dir+"/own",
		"AuthorizedKeysFile "+dir+"/authorized", "SetEnv PATH="+dir+":/usr/bin:/bin")
}
