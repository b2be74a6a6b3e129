package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
)

func (a *app) ledgerCommand() *cobra.Command {
	return family("ledger", "Export the permanent record",
		a.ledgerExportCommand(),
	)
}

func (a *app) ledgerExportCommand() *cobra.Command {
	var after uint64
	var follow, noPayloads bool
	cmd := &cobra.Command{
		Use:     "export",
		Short:   "Write the ledger as JSON Lines",
		Example: "  baton ledger export > ledger.jsonl\n  baton report --ledger ledger.jsonl",
		Args:    takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.export(cmd.Context(), fmt.Sprintf("GET /ledger?after=%d&follow=%t&no_payloads=%t", after, follow, noPayloads), follow)
		},
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on with new entries, until interrupted")
	cmd.Flags().Uint64Var(&after, "after", 0, "start after this `POSITION`")
	cmd.Flags().BoolVar(&noPayloads, "no-payloads", false, "leave out what callers sent")
	return cmd
}

// export copies whole lines only, so that what it wrote is sound however it ends.
func (a *app) export(ctx context.Context, from string, follow bool) error {
	stream, err := request(ctx, from, nil)
	if err != nil {
		return err
	}
	defer func() { _ = stream.Close() }()
	for lines := bufio.NewReader(stream); ; {
		line, err := lines.ReadBytes('\n')
		switch {
		case errors.Is(err, io.EOF) && len(line) == 0, err != nil && follow && ctx.Err() != nil:
			return nil
		case err != nil:
			return fmt.Errorf("the export broke off (%w): go on with --after and the last line's position", err)
		}
		if _, err := a.out.Write(line); err != nil {
			return err
		}
	}
}
