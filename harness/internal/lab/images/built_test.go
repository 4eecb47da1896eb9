package images

import (
	"context"
	"os/exec"
	"testing"
	"time"
)

func TestPauseEndsOnlyWhenItIsAskedForItsVersion(t *testing.T) {
	if out, err := exec.CommandContext(t.Context(), "sh", "-c", pauseProgram, "pause", "-v").CombinedOutput(); err != nil {
		t.Errorf("with -v: %v: %s", err, out)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if err := exec.CommandContext(ctx, "sh", "-c", pauseProgram, "pause").Run(); ctx.Err() == nil {
		t.Errorf("with no argument it ended by itself: %v", err)
	}
}
