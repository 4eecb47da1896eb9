package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/unkind/unkind/harness/internal/probe/upstream"
)

func init() {
	commands["upstream"] = func(ctx context.Context, args []string) error {
		if len(args) < 2 {
			return errors.New("usage: upstream CONTROL-FOLDER ADDRESS [ADDRESS]")
		}
		return upstream.Serve(ctx, args[0], args[1:], func() { fmt.Println("listening") })
	}
}
