//go:build unix

package testenv

import (
	"os"
	"os/exec"
	"syscall"
)

// dropRoot has cmd run as nobody, who is given dir, if the tests run as root.
// PostgreSQL refuses to.
func dropRoot(cmd *exec.Cmd, dir string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	const nobody = 65534
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	return os.Chown(dir, nobody, nobody)
}
