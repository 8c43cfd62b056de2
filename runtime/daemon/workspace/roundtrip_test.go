package workspace

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// steps are things that an agent does. Each gets a file $F and a number $N, and may fail.
var steps = strings.Split(strings.TrimSpace(`
echo $N >>"$F"
echo $N >"$F"; git add "$F"
echo $N >"$F"; git add "$F"; echo again >>"$F"
echo $N >"$F"; git add -A; git commit -m $N
git add -A; git commit -m $N
rm -r "$F"
git rm --cached "$F"
git mv "$F" moved$N
rm -f "$F"; mkdir -p "$F/empty"
rm -f "$F"; ln -s "../../$N" "$F"
chmod 600 "$F"
chmod +x "$F"
touch -t 200101010000 "$F"
echo $N >new$N; git add -N new$N
git update-index --assume-unchanged "$F"; echo $N >"$F"
git update-index --skip-worktree "$F"; echo $N >"$F"
cp -p "$F" .was; tr a-z b-za <.was >"$F"; touch -r .was "$F"; rm .was
git update-index --index-version 4
git update-index --split-index
git sparse-checkout set --sparse-index src/deep
echo $N >"$F"; git stash -u
git checkout -b branch$N
git checkout --detach
git tag -am note tag$N
git commit -am x; git checkout -b m$N; echo l$N >a; git commit -am l; git checkout -; echo r$N >a; git commit -am r; git merge m$N
git commit -am x; git checkout -b r$N; echo l$N >b; git commit -am l; git checkout -; echo r$N >b; git commit -am r; git rebase r$N
git gc --quiet
echo SECRET=$N >.env; mkdir -p build/x; echo $N >build/x/out; echo $N >src/$N.log
mkdir locked$N; echo $N >locked$N/f; chmod 500 locked$N
echo '* text=auto' >.gitattributes; printf 'x\r\ny\r\n' >dos$N; git add -A; git commit -m dos
git config filter.rot.clean 'tr a-z n-za-m'; git config filter.rot.smudge 'tr a-z n-za-m'; echo 'rot* filter=rot' >>.gitattributes; echo plain >rot$N; git add -A; git commit -m rot
git init --template= inner$N; cd inner$N; echo $N >f; git add f; git commit -m inner; echo dirty >g
git submodule add "$ORIGIN" sub$N; cd sub$N; echo $N >a; git commit -am unpushed; echo dirty >b
head -c 1200000 /dev/urandom >big$N; git add big$N
git hash-object -w "$F" | xargs -I{} git replace {} $(echo other | git hash-object -w --stdin)
`), "\n")

func TestRandomGitStatesComeBackExactly(t *testing.T) {
	names := []string{"a", "b", "run", "src/c", "src/deep/d", "new file", "-dash", "line\nbreak", "100%", "日本語"}
	seeds := uint64(12)
	if os.Getenv("MJ_TEST_ALL") != "" {
		seeds = 300
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			b, random := newFixture(t), rand.New(rand.NewPCG(seed, 0))
			w, dir := b.clone("s", "")
			for round := range 2 {
				for i := range 10 {
					step := steps[random.IntN(len(steps))]
					if i < 2 { // every step is in some quick run
						step = steps[(int(seed)*4+round*2+i)%len(steps)]
					}
					cmd := exec.Command("sh", "-c", step)
					cmd.Dir = dir
					cmd.Env = append(os.Environ(), "F=./"+names[random.IntN(len(names))], fmt.Sprint("N=", random.IntN(1e6)), "ORIGIN="+b.dir+"/origin.git")
					t.Log(step, cmd.Env[len(cmd.Env)-3], cmd.Run())
					if random.IntN(5) == 0 {
						b.checkpoint(w)
					}
				}
				want := b.state(dir)
				// The local zone links its objects, and a container has them sent.
				if seed%2 == 1 && round == 1 {
					w, dir, _ = b.move(w, containerZone, RestoreOptions{CarryIgnored: true})
				} else {
					w, dir, _ = b.move(w, localZone, RestoreOptions{})
				}
				b.equal(b.state(dir), want)
			}
			b.sh(dir, "git fsck --no-dangling")
		})
	}
}
