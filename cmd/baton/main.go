// Command baton is the coordination hub for A2A agents, and its client.
package main

import (
	"os"

	"github.com/baton/baton/internal/cli"
)

func main() { os.Exit(cli.Main()) }
