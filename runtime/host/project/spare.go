package project

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tmux-mj/tmux-mj/runtime/protocol"
	"github.com/tmux-mj/tmux-mj/runtime/rpc"
	"github.com/tmux-mj/tmux-mj/runtime/wire"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/clone"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/disk"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/git"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/gitconfig"
	"github.com/tmux-mj/tmux-mj/runtime/workspace/gitsetup"
)

// SpareLifetime is how long a spare is kept.
const SpareLifetime = 24 * time.Hour

const (
	spareMinFiles = 5000    // with fewer files, a checkout is quick anyway
	sparesMaxSize = 1 << 30 // bytes for all of a project's spares, if there are several
)

// makeSpares makes those that are missing, one after another.
func makeSpares(ctx context.Context, req wire.SpareRequest) (none rpc.None, err error) {
	top, first := req.Clones.Project, clone.SpareDir(req.Clones)
	wanted, isLarge := clone.Spares(first), spareIsUseful(top, spareMinFiles)
	if !disk.Exists(filepath.Dir(first)) || !isLarge && (!req.AnySize || !spareIsUseful(top, 0)) {
		return none, nil
	} else if !isLarge {
		wanted = wanted[:1]
	}
	making := clone.SpareLock(first)
	defer making.Close()
	if mine, err := making.TryLock(); !mine {
		return none, err
	}
	for made := 0; made < 2*len(wanted); made++ { // sessions take them meanwhile
		missing := slices.IndexFunc(wanted, func(spare string) bool { return !disk.Exists(spare) })
		if missing < 0 {
			break
		}
		if missing > 0 {
			if size, err := disk.Measure(ctx, wanted[:1]); err != nil || int64(missing+1)*size > sparesMaxSize {
				return none, err
			}
		}
		if err := MakeSpare(ctx, top, wanted[missing]); err != nil {
			return none, err
		}
	}
	return none, nil
}

// HasManyFiles reports whether the default branches of a bundle's mirrors are worth a spare.
func HasManyFiles(ctx context.Context, mirrors string, bundle protocol.Bundle) bool {
	count := 0
	for _, r := range bundle.Repositories {
		mirror := git.Runner{Dir: filepath.Join(mirrors, clone.MirrorName(r))}.WithEnv("GIT_DIR=.")
		names, _ := mirror.Records(ctx, "ls-tree", "-z", "-r", "--name-only", "HEAD") // a missing mirror has none
		count += len(names)
	}
	return count >= spareMinFiles
}

// MakeSpare checks out the default branch of the project at top.
func MakeSpare(ctx context.Context, top, spare string) error {
	source, err := clone.InspectSource(ctx, top)
	if err != nil {
		return err
	}
	start := cmp.Or(git.In(top).ResolveCommit(ctx, "refs/remotes/"+source.Remote+"/"+source.Default), source.Head)
	own, _ := git.Dirs(top)
	return disk.BuildDir(spare, func(partial string) error {
		head := clone.SpareHead(start, gitsetup.CheckoutKey(source))
		if err := errors.Join(os.Mkdir(partial+"/.git", 0o777), os.WriteFile(partial+"/.git/HEAD", []byte(head), 0o666)); err != nil {
			return err
		}
		plain := gitconfig.Settings{{Key: "core.sparsecheckout", Value: "false"}, {Key: "core.splitindex", Value: "false"}, {Key: "core.untrackedcache", Value: "false"}, {Key: "index.sparse", Value: "false"}}
		g := git.Runner{Dir: partial}.WithEnv("GIT_DIR="+own, "GIT_WORK_TREE="+partial, "GIT_INDEX_FILE="+partial+"/.git/index")
		return clone.CheckOutSpare(ctx, g.WithEnv(plain.Env()...), start)
	})
}

func spareIsUseful(top string, minFiles uint32) bool {
	own, _ := git.Dirs(top)
	if disk.Exists(filepath.Join(own, git.SparsePatternsFile)) { // its clones hold only a part of its files
		return false
	}
	f, err := os.Open(filepath.Join(own, "index"))
	if err != nil {
		return false
	}
	defer f.Close()
	var header [12]byte
	_, err = io.ReadFull(f, header[:])
	return err == nil && binary.BigEndian.Uint32(header[8:]) >= minFiles && disk.HasRoomToSpare(top)
}
