package images

import (
	"context"
	"encoding/json"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/unkind/unkind/harness/internal/lab/engine"
	"github.com/unkind/unkind/harness/internal/probe/kernel"
	"github.com/unkind/unkind/harness/internal/probe/program"
	"github.com/unkind/unkind/harness/internal/probe/session"
	"github.com/unkind/unkind/harness/internal/sys/cache"
)

// sampleImage is the shell image with the probe in it.
const sampleImage = ownRegistry + "sample:built"

func probeFile(ctx context.Context, arch string) (file, error) {
	binary, err := program.Probe(ctx, arch)
	return file{Path: session.InstalledPath(binary), Text: string(binary), Program: true}, err
}

// withProbe is the stage that puts the probe on the node and in the sample's
// image. Streaming it to each of them would cost every smoke test a second.
// It comes last, as it changes with each release and the others seldom do.
func withProbe(ctx context.Context, e *engine.Engine, parent stage, n *Node, shell source) (stage, error) {
	probe, err := probeFile(ctx, e.Arch)
	if err != nil {
		return parent, err
	}
	n.Probe, n.Names.Sample = probe.Path, sampleImage
	boot := bootFile(probe.Path)
	return baked(e, parent, n.Probe+boot.Text, func(ctx context.Context) (set, []file, error) {
		sample, err := sampleOf(ctx, shell, probe)
		return set{sampleImage: sample}, []file{probe, boot}, err
	}), nil
}

func sampleOf(ctx context.Context, shell source, probe file) (v1.Image, error) {
	base, err := shell(ctx)
	if err != nil {
		return nil, err
	}
	layer, err := layerOfFiles([]file{probe})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}

// Kernel reads the engine's kernel. Another machine's is seen from a container that holds the probe alone, so that
// nothing has to be pulled first.
func Kernel(ctx context.Context, e *engine.Engine, info engine.Info) (facts kernel.Facts, err error) {
	if info.OnThisKernel() {
		return kernel.Read()
	}
	probe, err := probeFile(ctx, e.Arch)
	if err != nil {
		return facts, err
	}
	alone := loaded(e, cache.Key("alone", probe.Path), func(context.Context) (v1.Image, error) {
		layer, err := layerOfFiles([]file{probe})
		if err != nil {
			return nil, err
		}
		return assemble(e.Arch, v1.Config{}, layer)
	})
	if err := alone.ensure(ctx, e); err != nil {
		return facts, err
	}
	out, err := e.Docker(ctx, "run", "--rm", "--network=none", alone.tag(), probe.Path, "kernel")
	if err == nil {
		err = json.Unmarshal([]byte(out), &facts)
	}
	return facts, err
}
