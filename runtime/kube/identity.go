package kube

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tmux-mj/tmux-mj/runtime/host/engine/driver"
)

// Many kubeconfigs have a context named "default", so a name may come to lead to another cluster. A claim
// that is missing there is not gone, and no new one may be made. So a file says where each claim was last seen.

func (n *namespace) clusterFile(id driver.ID) string {
	machine := sha256.Sum256([]byte(n.client.MachineID()))
	return filepath.Join(n.data, "claims", fmt.Sprintf("%s-%.4x", id.Name(), machine))
}

// cluster describes the one to which the context leads now.
func (c *client) cluster() (string, error) {
	conn, err := c.connection()
	if err != nil {
		return "", err
	}
	ca := sha256.Sum256(append([]byte(conn.config.CAFile), conn.config.CAData...))
	return fmt.Sprintf("%s with CA %.4x", conn.config.Host, ca), nil
}

func (n *namespace) rememberCluster(id driver.ID) error {
	now, err := n.client.cluster()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(n.clusterFile(id)), 0o700); err != nil {
		return err
	}
	return os.WriteFile(n.clusterFile(id), []byte(now), 0o600)
}

// checkSameCluster is for a claim that was not found.
func (n *namespace) checkSameCluster(id driver.ID) error {
	was, err := os.ReadFile(n.clusterFile(id))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	now, err := n.client.cluster()
	if err != nil || len(was) == 0 || now == string(was) {
		return err
	}
	n.client.forget()
	return n.client.unreachable(fmt.Sprintf("the context now leads to another cluster, %s, and the session's claim is at %s", now, was),
		"restore your kubeconfig, and if you changed KUBECONFIG, run `mj daemon stop`; if that claim is gone for good, delete "+n.clusterFile(id))
}
