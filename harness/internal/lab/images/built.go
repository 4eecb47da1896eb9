package images

import (
	"io/fs"
	"path/filepath"
	"runtime"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/unkind/unkind/fixtures"
	"github.com/unkind/unkind/harness/internal/lab/pins"
)

const searchPath = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// oneThread does for pods and for commands run in a node what systemd/system.conf.d/go.conf does for its services.
const oneThread = "GOMAXPROCS=1"

// builtRevision is part of a built image's key. Raise it with any change to what this file assembles.
const builtRevision = "4"

var applets = strings.Fields(`sh ash [ awk basename cat chmod cp cut date dd dirname echo env false find grep head hostname httpd id ip
	kill ln ls mkdir mktemp mv nc nslookup ping printf ps rm sed seq sleep sort stat tail tee test timeout touch tr true uname wc wget yes`)

// nodeFiles are the files of fixtures/node/rootfs.
func nodeFiles() []file {
	const root = "node/rootfs"
	var files []file
	// The files are compiled in, so the walk cannot fail.
	_ = fs.WalkDir(fixtures.FS, root, func(path string, entry fs.DirEntry, _ error) error {
		if !entry.IsDir() {
			files = append(files, file{Path: strings.TrimPrefix(path, root), Text: pins.Fixture(path), Program: strings.Contains(path, "/bin/")})
		}
		return nil
	})
	return files
}

// NodeFiles maps each path of a built node's own settings to its text.
func NodeFiles() map[string]string {
	texts := map[string]string{}
	for _, f := range nodeFiles() {
		texts[f.Path] = f.Text
	}
	return texts
}

// nodeImage is a node as kind wants it, before any pod image is put in.
func (p *parts) nodeImage() (v1.Image, error) {
	files := append(nodeFiles(), file{Path: "/kind/version", Text: "v" + p.Built()})
	for i := range files {
		files[i].Text = strings.ReplaceAll(files[i].Text, "@PAUSE@", p.kubeadmImages["pause"])
	}
	for _, program := range nodePrograms {
		files = append(files, file{Path: "/usr/local/bin/" + program, From: p.programs[program], Program: true})
	}
	for _, tool := range nodeTools {
		files = append(files, p.fromKubernetes("/usr/bin/", tool))
	}
	for _, plugin := range cniPlugins {
		files = append(files, p.plugin("/opt/cni/bin/", plugin))
	}
	system, err := layerOfTar(p.nodeRoot)
	if err != nil {
		return nil, err
	}
	own, err := layerOfFiles(files)
	if err != nil {
		return nil, err
	}
	return assemble(runtime.GOARCH, nodeConfig(oneThread), system, own)
}

const entrypoint = "/usr/local/bin/entrypoint"

func nodeConfig(env ...string) v1.Config {
	return v1.Config{Env: append([]string{searchPath, "container=docker"}, env...), Entrypoint: []string{entrypoint, "/sbin/init"},
		StopSignal: "SIGRTMIN+3"}
}

func (p *parts) fromKubernetes(dir, program string) file {
	return file{Path: dir + program, From: filepath.Join(p.commands, program), Program: true}
}

func (p *parts) plugin(dir, name string) file {
	return file{Path: dir + name, From: filepath.Join(p.plugins, name), Program: true}
}

// pauseProgram ends at once with -v, which is how `kubeadm upgrade` tests that a Job can run.
const pauseProgram = `#!/bin/sh
[ "$1" != -v ] || exec echo pause
exec /bin/sleep 2147483647
`

// podImage is the shared system and some files of its own.
type podImage struct {
	name       string
	entrypoint []string
	files      []file
}

// podImages are laid out as upstream's are, so that one manifest serves both.
func (p *parts) podImages(withControlPlane bool) (set, error) {
	names := builtNames()
	program := func(path, name string) []file { return []file{{Path: path, From: p.programs[name], Program: true}} }
	wanted := []podImage{
		{name: names.Shell},
		{name: names.Dnsmasq},
		{names.Kubectl, []string{"/usr/local/bin/kubectl"}, []file{p.fromKubernetes("/usr/local/bin/", "kubectl")}},
		{names.Flannel, []string{"/opt/bin/flanneld"}, program("/opt/bin/flanneld", "flanneld")},
		{names.FlannelPlugin, nil, program("/flannel", "flannel")},
	}
	if withControlPlane {
		wanted = append(wanted,
			podImage{p.kubeadmImages["pause"], []string{"/pause"}, []file{{Path: "/pause", Text: pauseProgram, Program: true}}},
			podImage{p.kubeadmImages["etcd"], nil, program("/usr/local/bin/etcd", "etcd")},
			podImage{p.kubeadmImages["coredns"], []string{"/coredns"}, program("/coredns", "coredns")})
		for _, server := range podServers {
			wanted = append(wanted, podImage{p.kubeadmImages[server], nil, []file{p.fromKubernetes("/usr/local/bin/", server)}})
		}
	}
	system, err := layerOfTar(p.podRoot)
	if err != nil {
		return nil, err
	}
	setup, err := layerOfFiles(podSetup())
	if err != nil {
		return nil, err
	}
	images := set{}
	for _, want := range wanted {
		own, err := layerOfFiles(append(want.files, file{Path: "/etc/image-name", Text: want.name + "\n"}))
		if err != nil {
			return nil, err
		}
		config := v1.Config{Env: []string{searchPath, oneThread}, Entrypoint: want.entrypoint}
		if images[want.name], err = assemble(runtime.GOARCH, config, system, setup, own); err != nil {
			return nil, err
		}
	}
	return images, nil
}

// podSetup is what the packages' own scripts would have made.
func podSetup() []file {
	files := []file{
		{Path: "/etc/passwd", Text: "root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n"},
		{Path: "/etc/group", Text: "root:x:0:\ndip:x:30:\nnogroup:x:65534:\n"},
		{Path: "/run/.keep"}, {Path: "/tmp/.keep"}, {Path: "/var/run", Link: "/run"},
	}
	for _, applet := range applets {
		files = append(files, file{Path: "/bin/" + applet, Link: "busybox"})
	}
	for _, tool := range []string{"iptables", "ip6tables"} {
		for _, suffix := range []string{"", "-save", "-restore"} {
			files = append(files, file{Path: "/usr/sbin/" + tool + suffix, Link: "xtables-nft-multi"})
		}
	}
	return files
}
