package images

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/unkind/unkind/harness/internal/lab/engine"
	"github.com/unkind/unkind/harness/internal/lab/packages"
	"github.com/unkind/unkind/harness/internal/lab/pins"
	"github.com/unkind/unkind/harness/internal/result/cell"
	"github.com/unkind/unkind/harness/internal/sys/cache"
	"github.com/unkind/unkind/harness/internal/sys/progress"
)

const (
	mirrorHost = "mirror.lab.test"
	// PackagesURL is the mirror's apt repository, which it has with built images.
	PackagesURL = "http://" + mirrorHost + "/debian"
	// NginxImage is built for kubespray, whose workers reach the API through it.
	NginxImage = ownRegistry + "nginx:built"
	// stockRevision is part of every shelf's key. Raise it with any change to what is put on one.
	stockRevision = "2"
)

// Stock says what a lab's mirror must hold beside the cell's pod images.
type Stock struct {
	Cell cell.Cell
	// Versions of Kubernetes, each as in Options.
	Versions  []string
	Kubespray bool
}

// filling is one shelf, which is filled once for each key.
type filling struct {
	name, key string
	fill      func(ctx context.Context, s shelf, scratch string) error
}

// Shelves returns the folders that a lab's mirror serves. With built images they hold packages, programs and images at their
// makers' URLs. Where images are pulled they hold the pod images alone, and the rest must have been recorded.
func Shelves(ctx context.Context, e *engine.Engine, o Options, want Stock) ([]string, error) {
	o, err := o.forEngine(ctx, e)
	if err != nil {
		return nil, err
	}
	groups, err := o.extras(ctx, e, want.Cell, &Node{})
	if err != nil {
		return nil, err
	}
	var fillings []filling
	var shell source
	if o.Mode == Pull {
		names := upstream(o.Full())
		core, failure := o.gather(ctx, e, "", names.core())
		groups, err = append(groups, core), failure
		shell = func(context.Context) (v1.Image, error) { return core.stored[names.Shell].image() }
	} else {
		fillings, shell, err = o.builtStock(e, want)
	}
	if err != nil {
		return nil, err
	}
	for _, g := range groups {
		fillings = append(fillings, filling{"images", g.key, func(ctx context.Context, s shelf, _ string) error {
			images, _, err := g.contents(ctx)
			return errors.Join(err, s.putImages(images))
		}})
	}
	probe, err := probeFile(ctx, e.Arch)
	if err != nil {
		return nil, err
	}
	fillings = append(fillings, filling{"sample", probe.Path + string(o.Mode), func(ctx context.Context, s shelf, _ string) error {
		sample, err := sampleOf(ctx, shell, probe)
		if err != nil {
			return err
		}
		return s.putImage(sampleImage, sample)
	}})

	dirs := make([]string, len(fillings))
	for i, f := range fillings {
		dirs[i], err = cache.Entry(ctx, "mirror-"+f.name, cache.Key(stockRevision, e.Arch, f.key), func(dir, scratch string) error {
			progress.Notef(ctx, "filling the mirror: %s", f.name)
			return f.fill(ctx, shelf(dir), scratch)
		})
		if err != nil {
			return nil, err
		}
	}
	return dirs, nil
}

func (o Options) builtStock(e *engine.Engine, want Stock) ([]filling, source, error) {
	p := pins.Get()
	fillings := []filling{{"packages", fmt.Sprint(p.Debian.Bare, p.Debian.Mirror), stockPackages}}
	var versions []pins.Kubernetes
	for _, o.Kubernetes = range want.Versions {
		k, err := o.buildableOn(e)
		if err != nil {
			return nil, nil, err
		}
		versions = append(versions, k)
		key := fmt.Sprint(builtRevision, partsKey(k), p.Downloads, p.Images.Pause, builtNames())
		fillings = append(fillings, filling{"kubernetes-" + k.Built(), key,
			func(ctx context.Context, s shelf, scratch string) error {
				return stockKubernetes(ctx, k, s, scratch)
			}})
	}
	if want.Kubespray {
		fillings = append(fillings, filling{"kubespray", fmt.Sprint(p.Downloads, p.Debian.Nginx, NginxImage), stockKubespray})
	} else {
		fillings = append(fillings, repositoriesFilling(versions))
	}
	return fillings, func(ctx context.Context) (v1.Image, error) {
		parts, err := makeParts(ctx, versions[len(versions)-1])
		if err != nil {
			return nil, err
		}
		images, err := parts.podImages(false)
		return images[builtNames().Shell], err
	}, nil
}

// stockPackages takes the bare node's own packages too, since a newer one may need a newer version of them.
func stockPackages(ctx context.Context, s shelf, scratch string) error {
	wanted := pins.Get().Debian.Mirror
	wanted.Packages = slices.Concat(wanted.Packages, pins.Get().Debian.Bare.Packages)
	dir, err := packages.Repository(ctx, wanted, scratch)
	if err != nil {
		return err
	}
	return s.moveIn(dir, PackagesURL)
}

func fetchRunc(ctx context.Context, scratch string) (string, error) {
	root := filepath.Join(scratch, "runc")
	return filepath.Join(root, "usr/sbin/runc"), packages.Debian(ctx, pins.Get().Debian.Runc, packages.FilesOnly, root, scratch)
}

func (p *parts) program(dir, name string) file {
	return file{Path: dir + name, From: p.programs[name], Program: true}
}

func (p *parts) containerd(dir string) []file {
	return []file{p.program(dir, "containerd"), p.program(dir, "containerd-shim-runc-v2"), p.program(dir, "ctr")}
}

func stockKubernetes(ctx context.Context, k pins.Kubernetes, s shelf, scratch string) error {
	p, err := makeParts(ctx, k)
	if err != nil {
		return err
	}
	runc, err := fetchRunc(ctx, scratch)
	if err != nil {
		return err
	}
	downloads := map[string][]file{"containerd": p.containerd("bin/"), "crictl": {p.program("", "crictl")}, "runc": {{From: runc}}}
	for _, tool := range nodeTools {
		downloads[tool] = []file{p.fromKubernetes("", tool)}
	}
	for _, plugin := range cniPlugins {
		downloads["cni"] = append(downloads["cni"], p.plugin("", plugin))
	}
	for name, files := range downloads {
		if err := s.putDownload(pins.DownloadOf(name, k.Built(), runtime.GOARCH).URL, files...); err != nil {
			return err
		}
	}
	images, err := p.podImages(true)
	if err != nil {
		return err
	}
	images[CoreDNS(k.Built())] = images[p.kubeadmImages["coredns"]]
	images[pins.Get().Images.Pause] = images[p.kubeadmImages["pause"]]
	return s.putImages(images)
}

// stockKubespray adds what kubespray installs and kubeadm does not: nerdctl, etcd's programs and nginx.
func stockKubespray(ctx context.Context, s shelf, _ string) error {
	for name, programs := range map[string][]string{"nerdctl": {"nerdctl"}, "etcd": {"etcd", "etcdctl", "etcdutl"}} {
		download, folder := pins.DownloadOf(name, "", runtime.GOARCH), ""
		if name == "etcd" {
			folder = fmt.Sprintf("etcd-v%s-linux-%s/", download.Version, runtime.GOARCH)
		}
		var files []file
		for _, program := range programs {
			path, err := pins.SourceAt(program, download.Version).Build(ctx, runtime.GOARCH)
			if err != nil {
				return err
			}
			files = append(files, file{Path: folder + program, From: path, Program: true})
		}
		if err := s.putDownload(download.URL, files...); err != nil {
			return err
		}
	}
	root, err := debianRoot(ctx, "nginx-system", pins.Get().Debian.Nginx, packages.FilesOnly)
	if err != nil {
		return err
	}
	system, systemErr := layerOfTar(root)
	setup, setupErr := layerOfFiles(podSetup())
	if err := errors.Join(systemErr, setupErr); err != nil {
		return err
	}
	// Upstream's has the stream module built in.
	nginx, err := assemble(runtime.GOARCH, v1.Config{
		Entrypoint: []string{"/usr/sbin/nginx", "-g", "load_module /usr/lib/nginx/modules/ngx_stream_module.so; daemon off;"}}, system, setup)
	if err != nil {
		return err
	}
	return s.putImage(NginxImage, nginx)
}
