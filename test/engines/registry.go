package engines

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
)

var registry shared[string]

// Registry returns the address of an image registry that every [Runtime] can
// pull from, as it can from any other port of loopback.
func Registry(t testing.TB) string {
	t.Helper()
	needRoot(t)
	return registry.get(func() string {
		dir, address := Dir(t), freeAddr()
		config := filepath.Join(dir, "config.yml")
		write(t, config, "version: 0.1\nlog: {level: warn}\nstorage: {filesystem: {rootdirectory: %s}}\nhttp: {addr: %q}\n", dir, address)
		serve(t, command(t, "docker-registry", "serve", config), "tcp", address)
		return address
	})
}

// Push stores an image under name, which is ADDRESS/REPOSITORY:TAG, and returns its digest.
func Push(t testing.TB, name string, layers ...Layer) string {
	t.Helper()
	address, rest, _ := strings.Cut(name, "/")
	repository, tag, _ := strings.Cut(rest, ":")
	base := "http://" + address + "/v2/" + repository
	upload := func(kind string, content []byte) string {
		location := send(t, http.MethodPost, base+"/blobs/uploads/", "", nil).Get("Location")
		send(t, http.MethodPut, location+"&digest="+digest(content), "application/octet-stream", content)
		return fmt.Sprintf(`{"mediaType":"application/vnd.oci.image.%s","digest":%q,"size":%d}`, kind, digest(content), len(content))
	}
	var uploaded []string
	for _, layer := range layers {
		uploaded = append(uploaded, upload("layer.v1.tar", layer))
	}
	const kind = "application/vnd.oci.image.manifest.v1+json"
	manifest := fmt.Appendf(nil, `{"schemaVersion":2,"mediaType":%q,"config":%s,"layers":[%s]}`,
		kind, upload("config.v1+json", imageConfig(layers)), strings.Join(uploaded, ","))
	send(t, http.MethodPut, base+"/manifests/"+tag, kind, manifest)
	return digest(manifest)
}

func send(t testing.TB, method, url, kind string, body []byte) http.Header {
	t.Helper()
	req, err := http.NewRequest(method, url, bytes.NewReader(body))
	check(t, err)
	req.Header.Set("Content-Type", kind)
	resp, err := http.DefaultClient.Do(req)
	check(t, err)
	defer resp.Body.Close()
	if resp.StatusCode >= http.StatusMultipleChoices {
		said, _ := io.ReadAll(resp.Body)
		t.Fatalf("%s %s: %s %s", method, url, resp.Status, said)
	}
	return resp.Header
}
