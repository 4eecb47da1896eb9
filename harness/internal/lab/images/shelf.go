package images

import (
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"

	"github.com/unkind/unkind/harness/internal/probe/mirror"
)

// shelf is a folder that a lab's mirror serves.
type shelf string

// checksumSuffix is added to a download's URL for its checksum, as Kubernetes does.
const checksumSuffix = ".sha256"

func (s shelf) path(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		panic(err) // the URLs are the pins' own
	}
	return filepath.Join(string(s), mirror.Key(u))
}

// put saves what write writes, and returns its checksum.
func (s shelf) put(address string, write func(io.Writer) error) (string, error) {
	out, err := os.Create(s.path(address))
	if err != nil {
		return "", err
	}
	sum := sha256.New()
	err = write(io.MultiWriter(out, sum))
	return fmt.Sprintf("%x", sum.Sum(nil)), errors.Join(err, out.Close())
}

// putDownload saves a program, or an archive of several where the URL names one, and its checksum.
func (s shelf) putDownload(address string, files ...file) error {
	write := copyOf(func() (io.ReadCloser, error) { return os.Open(files[0].From) })
	if strings.HasSuffix(address, "gz") {
		write = func(w io.Writer) error {
			// It travels within one machine, and Ansible reads an archive three times to unpack it.
			zipped, _ := gzip.NewWriterLevel(w, gzip.NoCompression) // the level is valid
			return errors.Join(writeFiles(zipped, files), zipped.Close())
		}
	}
	sum, err := s.put(address, write)
	return errors.Join(err, os.WriteFile(s.path(address+checksumSuffix), []byte(sum), 0o644))
}

func copyOf(open func() (io.ReadCloser, error)) func(io.Writer) error {
	return func(w io.Writer) error {
		content, err := open()
		if err != nil {
			return err
		}
		defer content.Close()
		_, err = io.Copy(w, content)
		return err
	}
}

// putImages saves images as a registry serves them.
func (s shelf) putImages(images set) error {
	for ref, image := range images {
		if err := s.putImage(ref, image); err != nil {
			return fmt.Errorf("image %s: %w", ref, err)
		}
	}
	return nil
}

func (s shelf) putImage(ref string, image v1.Image) error {
	tag, tagErr := name.NewTag(ref)
	manifest, manifestErr := image.RawManifest()
	layers, layersErr := image.Layers()
	config, configErr := partial.ConfigLayer(image)
	if err := errors.Join(tagErr, manifestErr, layersErr, configErr); err != nil {
		return err
	}
	repository := "https://" + tag.RegistryStr() + "/v2/" + tag.RepositoryStr()
	for _, layer := range append(layers, config) {
		digest, err := layer.Digest()
		if err != nil {
			return err
		}
		blob := repository + "/blobs/" + digest.String()
		if _, err = os.Stat(s.path(blob)); errors.Is(err, fs.ErrNotExist) { // images share layers
			_, err = s.put(blob, copyOf(layer.Compressed))
		}
		if err != nil {
			return err
		}
	}
	return errors.Join(os.WriteFile(s.path(repository+"/manifests/"+tag.TagStr()), manifest, 0o644),
		os.WriteFile(s.path(fmt.Sprintf("%s/manifests/sha256:%x", repository, sha256.Sum256(manifest))), manifest, 0o644))
}

// HasPackages reports whether the mirror has the repository at PackagesURL.
func (n Node) HasPackages() bool { return n.shelved(PackagesURL+"/Packages") != "" }

func (n Node) shelved(address string) string {
	for _, dir := range n.Shelves {
		if _, err := os.Stat(shelf(dir).path(address)); err == nil {
			return shelf(dir).path(address)
		}
	}
	return ""
}

// Checksum is the SHA-256 of a download that unkind built for the mirror. It is empty for any other.
func (n Node) Checksum(address string) string {
	sum, _ := os.ReadFile(n.shelved(address + checksumSuffix))
	return string(sum)
}
