package kubespray

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/unkind/unkind/harness/internal/lab/images"
	"github.com/unkind/unkind/harness/internal/lab/packages"
	"github.com/unkind/unkind/harness/internal/lab/pins"
	"github.com/unkind/unkind/harness/internal/sys/cache"
	"github.com/unkind/unkind/harness/internal/sys/input"
	"github.com/unkind/unkind/harness/internal/sys/node"
	"github.com/unkind/unkind/harness/internal/sys/progress"
	"github.com/unkind/unkind/harness/internal/sys/wait"
)

const pipLimit = 20 * time.Minute

// Ansible installs the one that the checkout asks for, once, and returns the variables under which a hook finds it.
// Where images are pulled it is that of requirements.txt, from pip; where they are built, conda-forge's.
func (c *Checkout) Ansible(ctx context.Context, mode images.Mode, labDir string) ([]string, error) {
	requirements := filepath.Join(c.dir, "requirements.txt")
	wanted, err := input.Read(requirements, fileLimit)
	if err != nil {
		return nil, err
	}
	// An environment has its own path written into it and changes as it is used, so it cannot be one of the cache's entries.
	name := "ansible-" + cache.Key(string(mode), string(wanted), c.leastAnsible, c.tooNewAnsible, fmt.Sprint(pins.Get().Ansible))
	prefix := cache.Path("environments", name)
	whole := filepath.Join(prefix, "whole")
	err = cache.Scratch(ctx, name, func(scratch string) error {
		if _, err := os.Stat(whole); err == nil {
			return nil
		}
		progress.Notef(ctx, "installing ansible-core %s or later for kubespray", c.leastAnsible)
		err := os.RemoveAll(prefix)
		if mode == images.Build {
			err = errors.Join(err, c.fromConda(ctx, prefix, scratch))
		} else {
			err = errors.Join(err, fromPip(ctx, prefix, requirements))
		}
		if err != nil {
			return fmt.Errorf("installing Ansible: %w", err)
		}
		return os.WriteFile(whole, nil, 0o644)
	})
	return []string{
		"PATH=" + filepath.Join(prefix, "bin") + string(os.PathListSeparator) + os.Getenv("PATH"),
		"ANSIBLE_CONFIG=" + filepath.Join(c.dir, "ansible.cfg"),
		// The user's own collections would come first, and the checkout keeps facts in /tmp.
		"ANSIBLE_COLLECTIONS_PATH=" + filepath.Join(prefix, "collections"),
		"ANSIBLE_CACHE_PLUGIN_CONNECTION=" + filepath.Join(labDir, "facts"),
		// Bytecode goes here, and not in the checkout. Python then looks nowhere else, so it must be free to write it:
		// otherwise each task's process compiles all that it imports.
		"PYTHONPYCACHEPREFIX=" + filepath.Join(prefix, "bytecode"),
		"PYTHONDONTWRITEBYTECODE=",
	}, err
}

func fromPip(ctx context.Context, prefix, requirements string) error {
	ctx, cancel := wait.Limit(ctx, "pip did not finish", pipLimit)
	defer cancel()
	_, err := node.Script(ctx, node.Local{}, `python3 -m venv "$1"; "$1/bin/pip" install --quiet --requirement "$2"`, prefix, requirements)
	return err
}

// fromConda keeps the collections apart, as their package would insist on another ansible-core.
func (c *Checkout) fromConda(ctx context.Context, prefix, scratch string) error {
	pin := pins.Get().Ansible
	core := fmt.Sprintf("ansible-core>=%s,<%s", c.leastAnsible, c.tooNewAnsible)
	if err := packages.CondaIn(ctx, prefix, scratch, "python="+pin.Python, core, "cryptography", "jmespath", "netaddr"); err != nil {
		return err
	}
	collections := filepath.Join(scratch, "collections")
	if err := packages.CondaIn(ctx, collections, scratch, "--no-deps", "python="+pin.Python, "ansible="+pin.Collections); err != nil {
		return err
	}
	return os.Rename(filepath.Join(collections, "lib", "python"+pin.Python, "site-packages"), filepath.Join(prefix, "collections"))
}
