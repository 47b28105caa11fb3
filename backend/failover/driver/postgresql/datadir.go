package postgresql

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// The files that Holdfast keeps in its own folder, beside the data directory, where pg_rewind does not reach.
const (
	logFile = "postgresql.log"
	// promotingFile names the postmaster that was asked to promote, until it has.
	promotingFile = "promoting"
	// rewindingFile is there from the start of a rewind to its end, and says what was saved aside.
	rewindingFile = "rewinding"
	// rebuildingFile is there until the data directory holds a whole base backup, and says why it does not.
	rebuildingFile = "rebuilding"
	// formerPrimaryFile is there from a primary's demotion until its replication slots are dropped.
	formerPrimaryFile = "former-primary"
	// readersFile is there while the dead-man's port may be open to a standby's readers.
	readersFile  = "readers"
	passwordFile = "pgpass"
)

const standbySignal = "standby.signal"

// dataDir is a server's files and programs. A node that is root acts as their owner, and follows no link out of them.
type dataDir struct {
	path, bin, config string
	data, own         *os.Root
	info              fs.FileInfo
	user              *syscall.Credential
	// socket is the path of the server's socket, if the connection names one.
	socket string
	// isEmpty says that it holds no data yet.
	isEmpty bool
	memory  *memory
}

func (s *Server) openDataDir() (*dataDir, error) {
	configured := s.Connection["data_dir"]
	path, err := filepath.EvalSymlinks(configured)
	if err != nil || configured == "" {
		return nil, fmt.Errorf("connection.data_dir names no folder that this node can open: %q", configured)
	}
	data, err := os.OpenRoot(path)
	if err != nil {
		return nil, fmt.Errorf("%w; run the node as root, or as the server's user", err)
	}
	d := &dataDir{
		path: path, data: data, bin: s.Connection["bin_dir"], config: s.Connection["config_file"], memory: memoryOf(s),
	}
	if filepath.IsAbs(s.own.host) {
		d.socket = filepath.Join(s.own.host, ".s.PGSQL."+s.own.port)
	}
	if err := d.identify(); err != nil {
		d.close()
		return nil, err
	}
	return d, nil
}

// identify finds the folder's owner, and the programs of its version.
func (d *dataDir) identify() error {
	version, errVersion := d.data.ReadFile("PG_VERSION")
	info, errInfo := d.data.Stat(".")
	d.isEmpty = d.readOwn(rebuildingFile) != "" || errVersion != nil && len(d.entries()) == 0
	if errVersion != nil && !d.isEmpty || errInfo != nil || info.Sys().(*syscall.Stat_t).Uid == 0 {
		return fmt.Errorf("%s is not a data directory", d.path)
	}
	d.info = info
	if os.Geteuid() == 0 {
		owner := info.Sys().(*syscall.Stat_t)
		d.user = credentialOf(owner.Uid, owner.Gid)
	}
	if d.isEmpty {
		return nil // a rebuild takes the owner's version
	}
	return d.findPrograms(filepath.Base(strings.TrimSpace(string(version))))
}

// entries lists what the folder holds, but for what a file system puts into its own root.
func (d *dataDir) entries() (names []string) {
	all, _ := fs.ReadDir(d.data.FS(), ".") // one that cannot be read fails at its first use
	for _, entry := range all {
		if entry.Name() != "lost+found" {
			names = append(names, entry.Name())
		}
	}
	return names
}

func (d *dataDir) findPrograms(major string) error {
	for _, usual := range []string{"/usr/lib/postgresql/" + major + "/bin", "/usr/pgsql-" + major + "/bin"} {
		if d.bin == "" && hasPrograms(usual) {
			d.bin = usual
		}
	}
	if !hasPrograms(d.bin) {
		return errors.New("the server's programs are not found; name their folder in connection.bin_dir")
	}
	return nil
}

// credentialOf includes the user's other groups, as Debian lets the server read its TLS key by one.
func credentialOf(uid, gid uint32) *syscall.Credential {
	credential := &syscall.Credential{Uid: uid, Gid: gid}
	if account, err := user.LookupId(fmt.Sprint(uid)); err == nil {
		groups, _ := account.GroupIds() // or else it has none
		for _, group := range groups {
			if id, err := strconv.ParseUint(group, 10, 32); err == nil {
				credential.Groups = append(credential.Groups, uint32(id))
			}
		}
	}
	return credential
}

func hasPrograms(folder string) bool {
	_, err := os.Stat(filepath.Join(folder, "pg_controldata"))
	return err == nil && folder != ""
}

func (d *dataDir) close() {
	for _, root := range []*os.Root{d.data, d.own} {
		if root != nil {
			_ = root.Close()
		}
	}
}

func (d *dataDir) ownPath(name string) string { return filepath.Join(d.path+".holdfast", name) }

// readOwn returns nothing for a file that is not there.
func (d *dataDir) readOwn(name string) string {
	file, err := os.OpenInRoot(d.ownPath(""), name)
	if err != nil {
		return ""
	}
	defer file.Close()
	content, _ := io.ReadAll(file)
	return string(content)
}

// exclusively runs work that changes the data directory, once no other does.
func (d *dataDir) exclusively(ctx context.Context, work func() error) error {
	select {
	case d.memory.lock <- struct{}{}:
		defer func() { <-d.memory.lock }()
	case <-ctx.Done():
		return errors.New("another action on this server has not ended")
	}
	return work()
}

// prepare makes Holdfast's own folder, which only actions need.
func (d *dataDir) prepare() error {
	if d.own != nil {
		return nil
	}
	parent, err := os.OpenRoot(filepath.Dir(d.path))
	if err != nil {
		return err
	}
	defer parent.Close()
	name := filepath.Base(d.ownPath(""))
	err = parent.Mkdir(name, 0o700)
	if err == nil && d.user != nil {
		err = parent.Lchown(name, int(d.user.Uid), int(d.user.Gid))
	}
	if err == nil || errors.Is(err, fs.ErrExist) {
		d.own, err = parent.OpenRoot(name)
	}
	return err
}

func (d *dataDir) has(name string) bool {
	_, err := d.data.Stat(name)
	return err == nil
}

func (d *dataDir) create(root *os.Root, name string, flag int) (*os.File, error) {
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|flag, 0o600)
	if err == nil && d.user != nil {
		if err := file.Chown(int(d.user.Uid), int(d.user.Gid)); err != nil {
			return nil, errors.Join(err, file.Close())
		}
	}
	return file, err
}

// write replaces a file whole, and durably.
func (d *dataDir) write(root *os.Root, name, content string) error {
	file, err := d.create(root, name+".new", os.O_TRUNC)
	if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := root.Rename(name+".new", name); err != nil {
		return err
	}
	folder, err := root.Open(".")
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// touch makes an empty file. That takes no room on a disk that is full, and it need not outlast a power cut.
func (d *dataDir) touch(root *os.Root, name string) error {
	file, err := d.create(root, name, 0)
	if err != nil {
		return err
	}
	return file.Close()
}

func (d *dataDir) hasOwn(name string) bool {
	_, err := os.Lstat(d.ownPath(name))
	return err == nil
}

// readAsUser reads a file that may lie outside the data directory, with no more rights than the server has.
func (d *dataDir) readAsUser(ctx context.Context, path string) (string, error) {
	return d.output(ctx, "/bin/cat", "--", path)
}

// replaceAsUser is the counterpart of readAsUser. The file keeps its mode.
func (d *dataDir) replaceAsUser(ctx context.Context, path, content string) error {
	const script = `umask 077; [ ! -e "$1" ] || cp -p "$1" "$1.new"; cat >"$1.new" && sync "$1.new" && mv "$1.new" "$1"`
	cmd := d.command(ctx, "/bin/sh", "-c", script, "sh", path)
	cmd.Stdin = strings.NewReader(content)
	if said, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("cannot write %s: %s", path, lastLines(string(said)))
	}
	return nil
}

func remove(root *os.Root, name string) error {
	if err := root.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// command runs as the server's user, in a session of its own, so that no signal to the node reaches it.
func (d *dataDir) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	if !filepath.IsAbs(program) {
		program = filepath.Join(d.bin, program)
	}
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = "/"
	cmd.Env = []string{"PATH=" + d.bin + ":/usr/local/bin:/usr/bin:/bin", "LC_ALL=C", "TZ=UTC", "PGDATA=" + d.path}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Credential: d.user}
	cmd.WaitDelay = time.Second
	return cmd
}

// output runs a program to its end. An error has the last lines of its output.
func (d *dataDir) output(ctx context.Context, program string, args ...string) (string, error) {
	said, err := d.command(ctx, program, args...).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s failed (%w): %s", program, err, lastLines(string(said)))
	}
	return string(said), err
}

func lastLines(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-3):], "; ")
}
